import { describe, expect, it } from 'vitest';
import { parseSubnet } from '../../shared/address.ts';
import { KubeClient } from '../../shared/kube/client.ts';
import { TransportError } from '../../shared/kube/errors.ts';
import { silentLogger } from '../../shared/log.ts';
import { mutate, validate } from './review.ts';

const unreachable = () => Promise.reject(new TransportError('timed out'));
const context = {
  client: new KubeClient({ request: unreachable, stream: unreachable }),
  serviceCidr: parseSubnet('10.53.0.0/16'),
  log: silentLogger(),
};

const pool = (config = {}, allocated = {}) => ({
  metadata: { namespace: 'default', name: 'p' },
  spec: {
    networkName: 'default/net',
    ipv4Config: {
      cidr: '192.168.48.0/24',
      serverIP: '192.168.48.2',
      pool: { start: '192.168.48.101', end: '192.168.48.200' },
      ...config,
    },
  },
  status: { ipv4: { allocated } },
});

const request = (object, oldObject?) => ({
  uid: '1',
  kind: { kind: 'IPPool' },
  operation: oldObject ? 'UPDATE' : 'CREATE',
  object,
  oldObject,
});

const refusal = async (object, oldObject?) =>
  (await validate(request(object, oldObject), context)).status?.message;

const defaulted = (object, oldObject?) => {
  const { patch } = mutate(request(object, oldObject));
  return patch && JSON.parse(Buffer.from(patch, 'base64').toString())[0].value;
};

describe('defaults', () => {
  it('leaves a complete pool alone', () => {
    expect(defaulted(pool())).toBeUndefined();
  });

  it('keeps the stored server address when an update leaves it out', () => {
    expect(defaulted(pool({ serverIP: undefined }), pool())).toEqual(pool().spec.ipv4Config);
  });

  it.each([null, 7, { spec: { ipv4Config: { cidr: 7 } } }, pool({ cidr: 'x', pool: undefined })])(
    'leaves %j for the API server to judge',
    (object) => expect(mutate(request(object))).toEqual({ allowed: true }),
  );
});

describe('a stored fault', () => {
  const faulty = pool({ dns: ['1.1.1.1', 'dns.example'], router: '10.0.0.1' });

  it('does not block an edit elsewhere, even one that moves it in its list', async () => {
    const edited = pool({ dns: ['dns.example'], router: '10.0.0.1', leaseTime: 60 });
    expect(await validate(request(edited, faulty), context)).toEqual({
      allowed: true,
      warnings: [],
    });
  });

  it('does not excuse a new one', async () => {
    const edited = pool({ dns: ['dns.example', 'other'], router: '10.0.0.1' });
    expect(await refusal(edited, faulty)).toBe(
      'IPPool default/p: dns[1] "other" is not an IPv4 address',
    );
  });
});

describe('an edit of the range', () => {
  const allocated = { '192.168.48.110': 'FA:00:00:00:00:01', '192.168.48.199': 'EXCLUDED' };
  const range = (start, end, exclude = []) => ({
    pool: { start: `192.168.48.${start}`, end: `192.168.48.${end}`, exclude },
  });

  it.each([
    ['pool.start', range(111, 200)],
    ['pool.end', range(101, 109)],
    ['pool.exclude', range(101, 200, ['192.168.48.110'])],
    ['router', { router: '192.168.48.110' }],
  ])('may not drop a held address through %s', async (field, edit) => {
    expect(await refusal(pool(edit, allocated), pool({}, allocated))).toContain(
      `${field} drops 192.168.48.110, which FA:00:00:00:00:01 holds`,
    );
  });

  it('may drop addresses that no VM holds', async () => {
    expect(await refusal(pool(range(110, 110)), pool({}, allocated))).toBeUndefined();
  });

  it('is not blamed for an address that lay outside before', async () => {
    const before = pool(range(120, 200), allocated);
    expect(await refusal(pool(range(120, 250)), before)).toBeUndefined();
  });

  it('names ten dropped addresses and counts the rest', async () => {
    const many = Object.fromEntries(
      Array.from({ length: 25 }, (_, i) => [`192.168.48.${110 + i}`, `fa:00:00:00:00:${10 + i}`]),
    );
    expect(await refusal(pool(range(101, 102)), pool({}, many))).toMatch(/; and 15 more$/);
  });
});

describe('with the API out of reach', () => {
  it('still refuses what the object alone shows to be wrong', async () => {
    expect(await refusal(pool({ serverIP: '192.168.48.255' }))).toContain(
      'serverIP 192.168.48.255',
    );
  });

  it('lets the rest through, with a warning', async () => {
    expect(await validate(request(pool()), context)).toEqual({
      allowed: true,
      warnings: ['vm-dhcp could not check this IPPool: timed out'],
    });
  });
});
