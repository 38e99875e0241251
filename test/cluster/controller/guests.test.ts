// An address stays with a running guest whatever happens to its VM, and passes on by itself afterwards.
import { beforeAll, describe, expect, test } from 'vitest';
import { startFaultProxy } from '../../../lab/index.ts';
import { RunningVm } from '../../../lab/kubevirt/running-vm.ts';
import { sharedLab } from '../../../lab/testing.ts';
import { conditionOf, isTrue } from '../../../shared/resources/conditions.ts';
import { CONFIGS } from '../../../shared/resources/config.ts';
import { INSTANCES, VIRTUAL_MACHINES } from '../../../shared/resources/foreign.ts';
import { IPPOOLS } from '../../../shared/resources/ippool.ts';
import { ANNOTATION } from '../../../shared/resources/names.ts';
import {
  ip,
  mac,
  patchStatus,
  Scene,
  startCluster,
  startController,
  until,
  untilGone,
} from './rig.ts';
import { addVm, annotate, machineSpec, pin, runVm, setNics, untilLedger } from './vm-rig.ts';

const lab = sharedLab();
let api, proxy, controller;

const start = () =>
  startController(lab, api, {
    flags: ['--no-agent', '--no-leader-election', '--debug'],
    server: proxy.url,
  });

async function whileStopped(work) {
  await controller.process.stop();
  await work();
  controller = await start();
}

beforeAll(async () => {
  api = await startCluster(lab, { controllerManager: ['garbagecollector'] });
  proxy = await startFaultProxy(lab, api);
  controller = await start();
});

const ONE_ADDRESS = { pool: { start: ip(101), end: ip(101) } };
const untilOutOfStep = async (scene, name, reason) =>
  conditionOf(
    await scene.untilConfig(
      name,
      reason,
      (config) => conditionOf(config, 'InSynced').reason === reason,
    ),
    'InSynced',
  ).message;
const untilWaitingFor = (scene, name, text) =>
  scene.untilConfig(name, `waits for ${text}`, (config) =>
    conditionOf(config, 'Allocated').message?.includes(text),
  );

/** Every version of the scene's ledger from now on. */
async function recordLedgers(scene) {
  const { metadata, status } = await scene.pool();
  const [ledgers, stop] = [[status.ipv4.allocated], new AbortController()];
  const options = {
    namespace: scene.namespace,
    resourceVersion: metadata.resourceVersion,
    timeoutSeconds: 120,
    signal: stop.signal,
  };
  api.client
    .watch(
      IPPOOLS,
      options,
      ({ object }) => object.status && ledgers.push(object.status.ipv4.allocated),
    )
    .catch(() => {});
  lab.onClose(() => stop.abort());
  return ledgers;
}

describe.concurrent('a VM with no MAC', () => {
  test('has an address before it starts, and the same under the MAC of each start', async () => {
    const scene = await Scene.withPool(api);
    const vm = await addVm(scene, 'web', [['nic-1', 'net']]);
    expect(await scene.addressOf('web')).toBe(ip(101));
    expect((await scene.pool()).status.ipv4).toMatchObject({
      allocated: { [ip(101)]: 'RESERVED' },
      holders: { [ip(101)]: `${scene.namespace}/web/nic-1` },
      used: 1,
      available: 99,
    });
    for (let starts = 0; starts < 2; starts++) {
      const running = await RunningVm.start(api.client, scene.ref('web'));
      await untilLedger(scene, { [ip(101)]: running.mac });
      await running.stop();
      await untilLedger(scene, { [ip(101)]: 'RESERVED' });
    }
    expect((await api.client.get(VIRTUAL_MACHINES, vm.metadata)).metadata.resourceVersion).toBe(
      vm.metadata.resourceVersion,
    );
    expect(await scene.events()).toEqual([]);
  });

  test("is served through a migration, and its guest's own word counts for nothing", async () => {
    const scene = await Scene.withPool(api);
    const running = await runVm(scene, 'web');
    const ledgers = await recordLedgers(scene);
    await running.step((guest) => guest.claimedMacs.push(mac(9)));
    await running.step((guest) => guest.startMigration());
    await scene.allocate('bystander', 1);
    await running.step((guest) => guest.finishMigration());
    await scene.untilConfig(
      'web',
      'has moved',
      ({ status }) => status.networkConfigs[0].instance.node === 'node-2',
    );
    expect(new Set(ledgers.map((ledger) => ledger[ip(101)]))).toEqual(new Set([running.mac]));
  });

  test('gets an address for a hot-plugged NIC, and keeps all when its config is deleted', async () => {
    const scene = await Scene.withPool(api);
    const running = await runVm(scene, 'web');
    await setNics(scene, 'web', ['nic-1', 'net'], ['hot', 'net']);
    await running.followTemplate();
    await untilLedger(scene, { [ip(101)]: running.mac, [ip(102)]: 'RESERVED' });

    const { metadata } = await scene.untilConfig(
      'web',
      'has both',
      (config) => config.status.addresses === `${ip(101)},${ip(102)}`,
    );
    await api.client.delete(CONFIGS, metadata);
    await scene.untilConfig('web', 'is new', (config) => config.metadata.uid !== metadata.uid);
    await running.migrate();
    await untilLedger(scene, { [ip(101)]: running.mac, [ip(102)]: running.guest.nics[1].mac });
  });
});

describe.concurrent('in a pool of one address, a second VM waits for a guest', () => {
  const deleteVm = (propagationPolicy) => (scene) =>
    api.kubectl([
      '-n',
      scene.namespace,
      'delete',
      'vm',
      'web',
      '--wait=false',
      `--cascade=${propagationPolicy}`,
    ]);

  test.for([
    { whose: 'NIC is dropped', edit: (scene) => setNics(scene, 'web', ['pod']) },
    {
      whose: 'VM opts out',
      edit: (scene) => annotate(scene, 'web', { [ANNOTATION.optOut]: 'true' }),
    },
    { whose: 'config is paused', edit: (scene) => scene.editConfig('web', { paused: true }) },
    { whose: 'VM is deleted', edit: deleteVm('background') },
    { whose: 'VM is deleted in the foreground', edit: deleteVm('foreground') },
    {
      whose: 'network is changed, even once it has migrated',
      edit: async (scene, running) => {
        await setNics(scene, 'web', ['nic-1', 'other', mac(1)]);
        await running.followTemplate();
        await running.migrate();
      },
    },
    {
      whose: 'NIC is being unplugged',
      edit: async (scene, running) => {
        await setNics(scene, 'web', ['nic-1', 'net', mac(1), 'absent']);
        await running.followTemplate();
      },
      leave: (running) => running.step((guest) => guest.unplug()),
    },
  ])('whose $whose', async ({ edit, leave = (running) => running.stop() }) => {
    const scene = await Scene.withPool(api, ONE_ADDRESS);
    const running = await runVm(scene, 'web', mac(1));
    await edit(scene, running);
    await addVm(scene, 'next', [['nic-1', 'net', mac(2)]]);
    await untilWaitingFor(
      scene,
      'next',
      `an instance that still holds one: ${scene.namespace}/web`,
    );
    expect(await scene.ledger()).toEqual({ [ip(101)]: mac(1) });

    await leave(running);
    expect(await scene.addressOf('next')).toBe(ip(101));
  });

  test('whose instance is left behind by its VM, and the config goes with that instance', async () => {
    const scene = await Scene.withPool(api, ONE_ADDRESS);
    const running = await runVm(scene, 'web');
    await deleteVm('orphan')(scene);
    await until(
      api.client,
      CONFIGS,
      scene.ref('web'),
      "is the instance's",
      ({ metadata }) => metadata.ownerReferences?.[0].kind === INSTANCES.kind,
    );
    expect(await scene.ledger()).toEqual({ [ip(101)]: running.mac });
    await running.stop();
    await untilGone(api.client, CONFIGS, scene.ref('web'));
    expect(await scene.allocate('next', 2)).toBe(ip(101));
  });

  test('whose instance has no VM', async () => {
    const scene = await Scene.withPool(api, ONE_ADDRESS);
    const running = await RunningVm.scheduleAlone(
      api.client,
      scene.ref('bare'),
      machineSpec(['nic-1', 'net']),
    );
    expect(await scene.addressOf('bare')).toBe(ip(101));
    await running.boot();
    await untilLedger(scene, { [ip(101)]: running.mac });
    await scene.addConfig('next', scene.entry(2));
    await scene.faultOf('next', 'PoolExhausted');
    await running.stop();
    expect(await scene.addressOf('next')).toBe(ip(101));
    await untilGone(api.client, CONFIGS, scene.ref('bare'));
  });

  test('whose instance cannot be read, while others are still served', async () => {
    const scene = await Scene.withPool(api);
    await addVm(scene, 'web', [['nic-1', 'net', mac(1)]]);
    await scene.addressOf('web');
    let failing = true;
    const instance = `${scene.namespace}/virtualmachineinstances/web`;
    proxy.inject({ match: ({ path }) => failing && path.endsWith(instance), status: 500 });
    await setNics(scene, 'web', ['nic-1', 'other', mac(1)]);
    await untilOutOfStep(scene, 'web', 'Releasing');
    await scene.allocate('another', 2);
    expect(await scene.ledger()).toEqual({ [ip(101)]: mac(1), [ip(102)]: mac(2) });
    failing = false;
    await untilLedger(scene, { [ip(102)]: mac(2) });
  });
});

describe.concurrent('a running VM', () => {
  test('whose MAC is edited is served as before until it restarts, at its pin and with no warning', async () => {
    const scene = await Scene.withPool(api);
    const running = await runVm(scene, 'web', mac(1));
    await pin(scene, 'web', ip(101));
    await setNics(scene, 'web', ['nic-1', 'net', mac(2)]);
    await scene.untilConfig(
      'web',
      'has the edit',
      ({ spec }) => spec.networkConfigs[0].macAddress === mac(2),
    );
    expect(await scene.ledger()).toEqual({ [ip(101)]: mac(1) });
    await running.stop();
    await RunningVm.start(api.client, scene.ref('web'));
    await untilLedger(scene, { [ip(101)]: mac(2) });
    expect([await scene.addressOf('web'), await scene.events()]).toEqual([ip(101), []]);
  });

  test('whose interface is renamed keeps its address', async () => {
    const scene = await Scene.withPool(api);
    await runVm(scene, 'web', mac(1));
    await setNics(scene, 'web', ['renamed', 'net', mac(1)]);
    const { status } = await scene.untilConfig(
      'web',
      'has the name',
      (it) => it.status.networkConfigs[0].interface === 'renamed',
    );
    expect(status.networkConfigs).toMatchObject([
      { allocatedIPAddress: ip(101), state: 'Allocated' },
    ]);
  });

  test('whose interface is renamed shows its address while its instance cannot be read', async () => {
    const scene = await Scene.withPool(api);
    await runVm(scene, 'web', mac(1));
    const instance = `${scene.namespace}/virtualmachineinstances/web`;
    let failures = 0;
    proxy.inject({ match: ({ path }) => path.endsWith(instance) && ++failures <= 8, status: 500 });
    await setNics(scene, 'web', ['renamed', 'net', mac(1)]);
    const states = new Set();
    await scene.untilConfig('web', 'has the address under the new name', ({ status }) => {
      const [entry] = status.networkConfigs;
      states.add(entry.state);
      return entry.interface === 'renamed' && entry.state === 'Allocated';
    });
    expect([...states]).toEqual(['Allocated']);
    expect(failures).toBeGreaterThan(8);
    expect([await scene.addressOf('web'), await scene.events()]).toEqual([ip(101), []]);
  });

  test('that is re-pinned has its new address at once, and holds the old until it stops', async () => {
    const scene = await Scene.withPool(api);
    const running = await runVm(scene, 'web', mac(1));
    await pin(scene, 'web', ip(150));
    expect(await untilOutOfStep(scene, 'web', 'GuestNotMoved')).toContain(
      `may still be using ${ip(101)}`,
    );
    expect(await scene.ledger()).toEqual({ [ip(101)]: 'RESERVED', [ip(150)]: mac(1) });
    await scene.untilEvent('AddressChanged', `from ${ip(101)} to ${ip(150)}: it is pinned there`);
    await scene.addConfig('next', scene.entry(2, ip(101)));
    expect(await scene.faultOf('next', 'PinTaken')).toContain(
      `until instance ${scene.namespace}/web takes its new address or stops`,
    );

    await running.stop();
    expect(await scene.addressOf('next')).toBe(ip(101));
    await scene.untilConfig('web', 'is in step', (config) => isTrue(config, 'InSynced'));
  });

  test('swaps with others whose pins form a ring only once all are stopped, and is told so', async () => {
    const scene = await Scene.withPool(api);
    const [names, running] = [['a', 'b', 'c'], []];
    for (const [n, name] of names.entries()) running.push(await runVm(scene, name, mac(n + 1)));
    const before = await scene.ledger();
    for (const [n, name] of names.entries()) await pin(scene, name, ip(101 + ((n + 1) % 3)));
    await running.pop().stop();
    for (const name of names)
      await untilWaitingFor(scene, name, 'swap addresses once all are stopped');
    expect(await scene.ledger()).toEqual(before);

    for (const each of running) await each.stop();
    await untilLedger(scene, { [ip(102)]: mac(1), [ip(103)]: mac(2), [ip(101)]: mac(3) });
  });

  test('with a pin for an interface that it lacks is told so', async () => {
    const scene = await Scene.withPool(api);
    await addVm(scene, 'web', [['nic-1', 'net']], { [`${ANNOTATION.pinPrefix}nic1`]: ip(150) });
    const { message } = await scene.untilEvent('UnknownInterface');
    expect(message).toMatch(/static-ip.harvesterhci.io\/nic1 pins nothing.*it has nic-1/);
  });
});

test('holds outlast a leader and a lost ledger, and edits made meanwhile take no address', async () => {
  const scene = await Scene.withPool(api, { pool: { start: ip(101), end: ip(104) } });
  const [pinned, moved, macless] = [
    await runVm(scene, 'pinned', mac(1)),
    await runVm(scene, 'moved', mac(2)),
    await runVm(scene, 'macless'),
  ];
  await pin(scene, 'pinned', ip(104));
  await untilOutOfStep(scene, 'pinned', 'GuestNotMoved');
  await macless.stop();
  await scene.untilConfig(
    'macless',
    'has stopped',
    ({ status }) => !status.networkConfigs[0].instance,
  );

  await whileStopped(async () => {
    await setNics(scene, 'moved', ['nic-1', 'other', mac(2)]);
    await moved.followTemplate();
    await patchStatus(api.client, IPPOOLS, scene.ref('pool'), null);
    await scene.addConfig('a-newcomer', scene.entry(9));
  });
  await untilWaitingFor(scene, 'a-newcomer', `${scene.namespace}/moved, ${scene.namespace}/pinned`);
  expect(await scene.ledger()).toEqual({
    [ip(101)]: 'RESERVED',
    [ip(102)]: mac(2),
    [ip(103)]: 'RESERVED',
    [ip(104)]: mac(1),
  });

  await whileStopped(() => pinned.stop());
  expect(await scene.addressOf('a-newcomer')).toBe(ip(101));
  expect(controller.process.output).toMatch(/"config":"[^"]*a-newcomer".*"reason":"allocated"/);
});

describe.concurrent('a restore without statuses', () => {
  const backupOf = async (scene, name) => {
    const { metadata, spec } = await scene.untilConfig(name, 'is allocated', (it) =>
      isTrue(it, 'Allocated'),
    );
    return { metadata: { ...scene.ref(name), annotations: metadata.annotations }, spec };
  };
  const release = async (scene, name) => {
    await scene.remove(CONFIGS, name);
    for (const pool of await api.client.list(IPPOOLS, { namespace: scene.namespace })) {
      await patchStatus(api.client, IPPOOLS, pool.metadata, { ipv4: { released: null } });
    }
  };

  test('keeps both addresses of one MAC on two networks, and that of an interface with none', async () => {
    const scene = await Scene.withPool(api);
    await scene.addNetwork('second');
    await scene.addPool(
      { cidr: '10.9.0.0/24', serverIP: '10.9.0.2', pool: undefined },
      'second',
      'second',
    );
    const entries = [
      scene.entry(1),
      { networkName: 'second', macAddress: mac(1) },
      { networkName: 'net', interface: 'nic-3' },
    ];
    const pins = [ip(150), '10.9.0.77', ip(160)];
    await scene.addConfig('web', ...entries.map((entry, n) => ({ ...entry, ipAddress: pins[n] })));
    const { metadata, spec } = await backupOf(scene, 'web');
    await release(scene, 'web');

    await api.client.create(CONFIGS, { metadata, spec: { ...spec, networkConfigs: entries } });
    await scene.addressOf('web');
    expect((await api.client.get(CONFIGS, metadata)).status.addresses).toBe(pins.join());
  });

  test('says who has the recorded address, if that is taken', async () => {
    const scene = await Scene.withPool(api);
    await scene.allocate('web', 1);
    const backup = await backupOf(scene, 'web');
    await release(scene, 'web');
    await scene.allocate('usurper', 2, ip(101));
    await api.client.create(CONFIGS, backup);
    await scene.untilEvent(
      'AddressChanged',
      `from ${ip(101)} to ${ip(102)}: ${ip(101)} is held by MAC ${mac(2)}`,
    );
  });

  test('says so if the VM came first, and has another address by then', async () => {
    const scene = await Scene.withPool(api);
    await scene.allocate('first', 2);
    await addVm(scene, 'web', [['nic-1', 'net', mac(1)]]);
    await scene.addressOf('web');
    const annotations = { [ANNOTATION.allocated]: JSON.stringify({ [mac(1)]: ip(101) }) };
    await api.client.patch(CONFIGS, scene.ref('web'), { metadata: { annotations } });
    await scene.untilEvent('AddressChanged', `for VM ${scene.namespace}/first`);
  });

  test('or a resume, says so once an entry that had to wait gets another address', async () => {
    const scene = await Scene.withPool(api, ONE_ADDRESS);
    await scene.allocate('web', 1);
    await scene.editConfig('web', { paused: true });
    await scene.allocate('usurper', 2);
    await scene.editConfig('web', { paused: false });
    await scene.faultOf('web', 'PoolExhausted');
    await scene.editPool({ ipv4Config: { pool: { end: ip(102) } } });
    await scene.untilEvent('AddressChanged', `from ${ip(101)} to ${ip(102)}`);
  });
});
