// A pool that is large enough for an allocation to leave its settled claims out.
import { beforeAll, expect, test } from 'vitest';
import { startFaultProxy } from '../../../lab/api/fault-proxy.ts';
import { sharedLab } from '../../../lab/testing.ts';
import { CONFIGS } from '../../../shared/resources/config.ts';
import { addConfigs, countConfigs } from '../../bench/controller/load.ts';
import { mac, Scene, startCluster, startController } from './rig.ts';

const lab = sharedLab();
const COUNT = 260;
const host = (n) => `10.9.${n >> 8}.${n & 255}`;
let proxy;
let scene;

beforeAll(async () => {
  const api = await startCluster(lab);
  proxy = await startFaultProxy(lab, api);
  const flags = ['--no-agent', '--no-leader-election'];
  await startController(lab, api, { flags, server: proxy.url });
  scene = await Scene.withPool(api, {
    cidr: '10.9.0.0/22',
    serverIP: host(2),
    pool: { start: host(10), end: host(10 + COUNT + 3), exclude: [host(11)] },
    sendHostname: true,
  });
  const untilAllocated = await countConfigs(lab, api);
  await addConfigs(scene, COUNT);
  await untilAllocated(COUNT);
});

test('one more address is a patch, which leaves the rest of the ledger as it was', async () => {
  await scene.allocate('first', 1_000);
  const before = (await scene.pool()).status.ipv4;
  proxy.requests.length = 0;
  const address = await scene.allocate('second', 1_001);
  expect((await scene.pool()).status.ipv4).toEqual({
    ...before,
    allocated: { ...before.allocated, [address]: mac(1_001) },
    hostnames: { ...before.hostnames, [address]: 'second' },
    used: COUNT + 2,
    available: 1,
  });
  const writes = proxy.requests.filter(({ path }) => path.endsWith('/ippools/pool/status'));
  expect(new Set(writes.map(({ method }) => method))).toEqual(new Set(['PATCH']));
});

test("a settled claim's MAC and address go to nobody else until it is deleted", async () => {
  const address = await scene.addressOf('vm-7');
  await scene.addConfig('twin', scene.entry(8));
  await scene.addConfig('heir', scene.entry(1_002, address));
  expect(await scene.faultOf('twin', 'DuplicateMac')).toContain('vm-8');
  expect(await scene.faultOf('heir', 'PinTaken')).toContain('vm-7');

  await scene.remove(CONFIGS, 'vm-7');
  expect(await scene.addressOf('heir')).toBe(address);
  expect((await scene.pool()).status.ipv4.hostnames[address]).toBe('heir');
});

test('settled claims count towards the quota and the range', async () => {
  await scene.editPool({ maxAddressesPerNamespace: COUNT + 3 });
  await scene.untilPool(
    'has that',
    (it) => it.status.observedGeneration === it.metadata.generation,
  );
  await scene.allocate('last', 1_003);
  await scene.addConfig('over', scene.entry(1_004));
  await scene.faultOf('over', 'QuotaExceeded');
  expect((await scene.pool()).status.ipv4).toMatchObject({ used: COUNT + 3, available: 0 });
});
