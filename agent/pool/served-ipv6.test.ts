import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { formatIpv6 } from '../../shared/address6.ts';
import { offlineAgent, recordingLogger } from '../../test/wire/rig/offline.ts';
import { LEASED, MAC, samplePool, STRANGER } from '../../test/wire/rig/pools.ts';
import { formatMac } from './leases.ts';
import { readPoolFile } from './pool-file.ts';
import { Snapshot } from './snapshot.ts';

const CIDR = 'fd00:48::/64';

function dualPool(ipv6Config = {}, allocated = { 'fd00:48::100': MAC }) {
  const pool = samplePool();
  pool.spec.ipv6Config = { cidr: CIDR, ...ipv6Config };
  pool.status.ipv6 = { allocated };
  return pool;
}

const leases6 = ({ leases6: leases }) =>
  Object.fromEntries(
    Array.from(leases, ([mac, { address }]) => [formatMac(mac), formatIpv6(address)]),
  );

function scratch() {
  const directory = mkdtempSync(join(tmpdir(), 'vm-dhcp-pool-'));
  onTestFinished(() => rmSync(directory, { recursive: true }));
  return directory;
}

async function readAsFile(pool) {
  const path = join(scratch(), 'pool.json');
  writeFileSync(path, JSON.stringify(pool));
  return readPoolFile(path);
}

test('a live pool gains and loses IPv6, and its IPv4 side is untouched', () => {
  const { pool } = offlineAgent(samplePool());
  const { config } = pool;
  pool.update(dualPool());
  expect(leases6(pool)).toEqual({ [MAC]: 'fd00:48::100' });
  pool.update(samplePool());
  expect([pool.config6, pool.leases6.size]).toEqual([undefined, 0]);
  expect(pool.config).toBe(config);
});

test('one invalid family does not hold up the other', () => {
  const agent = offlineAgent(dualPool({ cidr: 'nonsense' }));
  expect(agent.ask({ type: 'DISCOVER', mac: MAC }).yiaddr).toBe(LEASED);
  expect(agent.lines).toEqual([expect.stringContaining('ipv6Config.cidr')]);

  const only6 = dualPool();
  only6.spec.ipv4Config.cidr = 'nonsense';
  const { pool } = offlineAgent(only6);
  expect([pool.unready, pool.server]).toEqual([undefined, undefined]);
  expect(leases6(pool)).toEqual({ [MAC]: 'fd00:48::100' });
});

test('an edit that spoils the subnet stops nothing, and an address outside it is not served', () => {
  const { pool } = offlineAgent(dualPool());
  pool.update(dualPool({ cidr: 'x' }, { 'fd00:48::200': MAC, 'fd00:49::1': STRANGER }));
  expect(leases6(pool)).toEqual({ [MAC]: 'fd00:48::200' });
});

test('a pool file may have only IPv6, in any spelling, and its reservations are served', async () => {
  const { pool } = offlineAgent(
    await readAsFile({
      spec: {
        ipv6Config: { cidr: CIDR, reservations: [{ ip: 'FD00:48:0::0006', mac: STRANGER }] },
      },
      status: { ipv6: { allocated: { 'FD00:0048:0:0:0:0:0:0100': MAC } } },
    }),
  );
  expect(pool.unready).toBeUndefined();
  expect(leases6(pool)).toEqual({ [MAC]: 'fd00:48::100', [STRANGER]: 'fd00:48::6' });
});

test('a pool file that spells one address in two ways is refused', async () => {
  const twice = dualPool({}, { 'fd00:48::100': MAC, 'fd00:48::0100': STRANGER });
  await expect(readAsFile(twice)).rejects.toThrow('has fd00:48::100 twice');
});

test('the snapshot keeps both ledgers and the names', async () => {
  const stored = dualPool();
  stored.status.guests = { names: { [MAC]: 'default/web/', [STRANGER]: 'default/web/nic-2/+' } };
  const snapshot = new Snapshot(scratch(), 'default/net-48', recordingLogger().log);
  snapshot.save(stored);
  await snapshot.flush();
  expect((await snapshot.load()).status).toEqual(stored.status);
});
