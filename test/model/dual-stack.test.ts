import { describe, expect, test } from 'vitest';
import { conditionOf } from '../../shared/resources/conditions.ts';
import { NET, NETS, POOL, POOLS, TWIN, V4, V6 } from './names.ts';
import { mac, Scene } from './scene.ts';

const BOTH = [V4, V6];
const GROUP = 'network.harvesterhci.io';

test('a pool without IPv6 writes nothing of it', async () => {
  const scene = await Scene.start([V4]);
  await scene.config('a', 1);
  expect(JSON.stringify([scene.pool, scene.configOf('a')])).not.toMatch(/ipv6|guests/i);
});

test('a restore gives each NIC both its addresses, and records them for each family', async () => {
  const scene = await Scene.start(BOTH);
  await scene.config('a', 1, { ipAddress: '10.0.0.12', ipv6Address: 'fd00::13' });
  await scene.config('a', 1);
  expect(scene.configOf('a').metadata.annotations).toEqual({
    [`${GROUP}/leases`]: JSON.stringify({
      [`${NET}/${mac(1)}`]: ['10.0.0.12', 'fd00::13'].map((ip) => ({ ip, mac: mac(1) })),
    }),
    [`${GROUP}/addresses`]: JSON.stringify({ [`${NET}/${mac(1)}`]: '10.0.0.12' }),
    [`${GROUP}/ipv6-addresses`]: JSON.stringify({ [`${NET}/${mac(1)}`]: 'fd00::13' }),
  });
  await scene.restore();
  expect([scene.addressesOf('a'), scene.said('AddressChanged')]).toEqual([
    '10.0.0.12,fd00::13',
    [],
  ]);
});

test('IPv6 stays until the pool is paused, and comes back with the same addresses', async () => {
  const scene = await Scene.start(BOTH);
  const { ipv6Config } = scene.pool.spec;
  await scene.config('a', 1, { ipv6Address: 'fd00::12' });
  await scene.config('a', 1);
  await scene.editPool({ ipv6Config: null });
  await scene.config('b', 2);
  expect(['a', 'b'].map((it) => scene.addressesOf(it))).toEqual([
    '10.0.0.10,fd00::12',
    '10.0.0.11',
  ]);
  await scene.editPool({ paused: true });
  expect([scene.pool.status.ipv6, scene.addressesOf('a')]).toEqual([undefined, '10.0.0.10']);
  await scene.editPool({ paused: false, ipv6Config });
  expect(scene.addressesOf('a')).toBe('10.0.0.10,fd00::12');
});

describe.for([
  { label: 'IPv4', broken: V4, sound: V6 },
  { label: 'IPv6', broken: V6, sound: V4 },
])('$label does not hold up the other family', ({ broken, sound }) => {
  test('when it is invalid', async () => {
    const scene = await Scene.start(BOTH, { [broken.config]: { cidr: 'nonsense' } });
    await scene.config('a', 1);
    expect(scene.addressesOf('a')).toBe(sound.ip(10));
    expect(scene.conditionOf('a')).toMatchObject({
      reason: 'PoolInvalid',
      message: expect.stringMatching(`^${broken.label}: .*"nonsense"`),
    });
    expect(conditionOf(scene.pool, 'CacheReady').status).toBe('True');
    expect(conditionOf(scene.pool, 'Ready').message).toContain(`${sound.label} is not affected`);
  });

  test('when it is exhausted, and the NIC then gets what another frees', async () => {
    const scene = await Scene.start(BOTH);
    await scene.editPool({ [broken.config]: { pool: { end: broken.ip(10) } } });
    await scene.config('a', 1);
    await scene.config('b', 2);
    expect(scene.addressesOf('b')).toBe(sound.ip(11));
    expect(scene.conditionOf('b').message).toMatch(`${broken.label}: IPPool ${POOL} has no free`);
    scene.delete({ key: 'default/a' });
    await scene.rest();
    expect(scene.addressesOf('b').split(',')).toContain(broken.ip(10));
    expect(scene.conditionOf('b').status).toBe('True');
  });
});

test('of two configs with one MAC, the one that has IPv4 gets IPv6', async () => {
  const scene = await Scene.start([V4]);
  await scene.config('a', 1);
  await scene.config('b', 2);
  await scene.config('a', 2);
  scene.gainIpv6();
  await scene.allocateAlone();
  scene.writeConfig({ key: 'default/c', nics: [{ slot: 0 }] });
  await scene.allocateAlone();
  await scene.rest();
  expect(['a', 'b'].map((it) => scene.addressesOf(it))).toEqual([undefined, '10.0.0.11,fd00::10']);
  expect(scene.conditionOf('a').message).toMatch(/^MAC .* is held by config default\/b$/);
});

test("a running guest's former IPv6 address is held until an agent has given it the new one", async () => {
  const scene = await Scene.start(BOTH);
  const nic = { key: 'default/v', name: 'nic-1', mac: 1, place: 'here' };
  scene.writeVm(nic);
  for (const change of ['start', 'boot']) {
    scene.kubevirt({ key: nic.key, change });
    await scene.rest();
  }
  scene.guestsAsk = false;
  scene.writeVm({ ...nic, pins: [undefined, 13] });
  await scene.rest();
  const [{ macAddress, formerIPv6Addresses }] = scene.configOf('v').status.networkConfigs;
  expect(formerIPv6Addresses).toEqual(['fd00::10']);

  const acks = async (address) => {
    scene.acked.ipv6.set(macAddress, address);
    scene.controller.due.add(`pool ${NET}`);
    await scene.rest();
    return scene.pool.status.ipv6.allocated;
  };
  expect(await acks('fd00::10')).toEqual({ 'fd00::10': 'RESERVED', 'fd00::13': macAddress });
  expect(await acks('fd00::13')).toEqual({ 'fd00::13': macAddress });
  expect(scene.conditionOf('v', 'InSynced').status).toBe('True');
});

test('a ledger in any spelling is read, and stored in one', async () => {
  const scene = await Scene.start([V6]);
  const allocated = { 'FD00:0::0012': mac(1), 'fd00:0:0:0:0:0:0:10': 'RESERVED' };
  const holds = [{ ip: 'FD00::10', vm: 'default/gone', interface: 'nic' }];
  scene.storage.setStatus(POOLS, POOL, { ipv6: { allocated, holds } });
  await scene.editPool({ ipv6Config: { router: 'FD00::01', pool: { exclude: ['fd00::0:11'] } } });
  await scene.config('a', 1);
  const { ipv6 } = scene.pool.status;
  expect([ipv6.allocated, ipv6.holders['fd00::10'], ipv6.router]).toEqual([
    { 'fd00::10': 'RESERVED', 'fd00::11': 'EXCLUDED', 'fd00::12': mac(1) },
    'default/gone/nic',
    'fd00::1',
  ]);
});

test('an IPv6 router that was edited away is not given out for a lease time', async () => {
  const scene = await Scene.start([V6]);
  await scene.editPool({ ipv6Config: { router: 'fd00::10', leaseTime: 60 } });
  await scene.editPool({ ipv6Config: { router: null } });
  await scene.config('a', 1);
  scene.wait({ ms: 61_000 });
  await scene.config('b', 2);
  expect(['a', 'b'].map((it) => scene.addressesOf(it))).toEqual(['fd00::11', 'fd00::10']);
});

test("a pool adopts both of a younger pool's ledgers", async () => {
  const scene = await Scene.start(BOTH);
  scene.wait({ ms: 5_000 });
  const [ipv4Config, ipv6Config] = BOTH.map(({ cidr, ip }) => ({
    cidr,
    serverIP: ip(3),
    pool: { start: ip(50), end: ip(59) },
  }));
  scene.storage.create(NETS, TWIN);
  const spec = { networkName: TWIN, ipv4Config, ipv6Config };
  scene.storage.create(POOLS, 'default/younger', { spec });
  await scene.config('a', 1, { networkName: TWIN });
  await scene.editPool({ additionalNetworkNames: [TWIN] });
  expect(scene.addressesOf('a')).toBe('10.0.0.50,fd00::50');
  expect(scene.pool.status.ipv6).toMatchObject({
    allocated: { 'fd00::50': mac(1) },
    retired: [{ ip: 'fd00::3', role: 'serverIP' }],
  });
  expect(scene.storage.get(POOLS, 'default/younger').status.ipv6).toBeUndefined();
});
