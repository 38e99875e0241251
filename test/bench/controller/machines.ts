// A large cluster of running VMs: the controller's memory, its writes at rest, and a change of leader.
import { inLab, waitUntil, type Lab } from '../../../lab/index.ts';
import { SimulatedInstance } from '../../../lab/kubevirt/simulated-instance.ts';
import { sleep } from '../../../shared/clock.ts';
import { INSTANCES, VIRTUAL_MACHINES } from '../../../shared/resources/foreign.ts';
import { mac, Scene, startCluster } from '../../cluster/controller/rig.ts';
import { machineSpec } from '../../cluster/controller/vm-rig.ts';
import { memoryMb } from '../../wire/rig/agent.ts';
import { median, repeat, type Row } from '../report.ts';
import { countConfigs, countWrites, inBulk, seconds, SLASH_16, startAsShipped } from './load.ts';

const [POOLS, VMS_PER_POOL] = [10, 1_000];
const WATCH_MS = 5_000;

/** Most of a real VM's 20 KB is cloud-init and the record of its last apply. An instance has 5 KB. */
const padding = (kilobytes: number) => ({ 'example.com/padding': 'x'.repeat(kilobytes * 1_000) });

/** Every other VM has no MAC of its own. */
async function addRunningVm(scene: Scene, n: number, macAddress: string): Promise<void> {
  const spec = machineSpec(['nic-1', 'net', n % 2 ? macAddress : undefined]);
  const metadata = { ...scene.ref(`vm-${n}`), annotations: padding(20) };
  const vm = await scene.client.create(VIRTUAL_MACHINES, {
    metadata,
    spec: { template: { spec } },
  });
  const instance = new SimulatedInstance(spec, scene.namespace);
  instance.boot();
  await scene.client.create(INSTANCES, {
    metadata: { ...SimulatedInstance.metadataFor(vm), annotations: padding(5) },
    ...instance.fields,
  });
}

async function measure(lab: Lab) {
  const api = await startCluster(lab);
  const scenes = await repeat(POOLS, async (pool) => {
    const scene = await Scene.empty(api);
    await scene.addPool(SLASH_16);
    await inBulk(VMS_PER_POOL, (n) => addRunningVm(scene, n, mac(pool * VMS_PER_POOL + n)));
    return scene;
  });
  const untilAllocated = await countConfigs(lab, api);
  const first = await startAsShipped(lab, api);
  await untilAllocated(POOLS * VMS_PER_POOL);

  await sleep(WATCH_MS);
  const before = await countWrites(api);
  await sleep(WATCH_MS);
  const writes = (await countWrites(api)) - before;
  const peak = memoryMb(first.process, 'VmHWM');
  await first.process.stop();

  await scenes[0]?.addConfig('newcomer', {
    networkName: 'net',
    macAddress: mac(POOLS * VMS_PER_POOL),
  });
  const starting = startAsShipped(lab, api);
  const firstAllocation = await seconds(() => untilAllocated(POOLS * VMS_PER_POOL + 1));
  const second = await starting;
  const hasSeenAll = async () =>
    /reconcile_duration_seconds_count\{reconciler="vm"\} \d{5}/.test(await second.metrics());
  await waitUntil('the new leader has looked at every VM', hasSeenAll, {
    timeoutMs: 300_000,
    intervalMs: 5_000,
  });
  return { peak, writes, firstAllocation, successor: memoryMb(second.process, 'VmHWM') };
}

export async function* benchMachines(runs: number): AsyncIterable<Row> {
  const results = await repeat(runs, () => inLab(measure));
  const work = '10,000 running VMs of 20 KB';
  const [peaks, successors] = [
    results.map(({ peak }) => peak),
    results.map(({ successor }) => successor),
  ];
  const writes = results.map((result) => result.writes);
  yield {
    work: `${work}: controller memory, at its peak`,
    unit: 'MB',
    samples: { 'giving all their addresses': peaks, 'a new leader': successors },
    target: {
      text: 'under 250 MB, and a new leader under 200',
      met: median(peaks) < 250 && median(successors) < 200,
    },
  };
  yield {
    work: `${work}: at rest`,
    unit: 'writes',
    samples: { 'in 5 s': writes },
    target: { text: 'none', met: Math.max(...writes) === 0 },
  };
  yield {
    work: `${work}: a controller's start to its first allocation`,
    unit: 's',
    samples: { 'vm-dhcp': results.map(({ firstAllocation }) => firstAllocation) },
  };
}
