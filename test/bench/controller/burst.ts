// A guest cluster creates a thousand VMs at once.
import { inLab, type Lab } from '../../../lab/index.ts';
import { Scene, startCluster } from '../../cluster/controller/rig.ts';
import { median, repeat, type Row } from '../report.ts';
import {
  addConfigs,
  countConfigs,
  countWrites,
  seconds,
  SLASH_16,
  startAsShipped,
} from './load.ts';

const COUNT = 1_000;

/** With no controller to compete for the processor, which is the stricter yardstick. */
async function createAlone(lab: Lab): Promise<number> {
  const api = await startCluster(lab);
  const scene = await Scene.empty(api);
  await countConfigs(lab, api);
  return seconds(() => addConfigs(scene, COUNT));
}

async function createAndAllocate(lab: Lab) {
  const api = await startCluster(lab);
  await startAsShipped(lab, api);
  const scene = await Scene.withPool(api, SLASH_16);
  const untilAllocated = await countConfigs(lab, api);
  const before = await countWrites(api, /^ippools$/);
  const time = await seconds(() => Promise.all([addConfigs(scene, COUNT), untilAllocated(COUNT)]));
  return { time, writes: (await countWrites(api, /^ippools$/)) - before };
}

export async function* benchBurst(runs: number): AsyncIterable<Row> {
  const results = await repeat(runs, async () => ({
    alone: await inLab(createAlone),
    ...(await inLab(createAndAllocate)),
  }));
  const ratio = median(results.map(({ time, alone }) => time / alone));
  yield {
    work: '1,000 configs at once',
    unit: 's',
    samples: {
      'created, with no controller': results.map(({ alone }) => alone),
      'created and allocated': results.map(({ time }) => time),
    },
    target: { text: `within 5 times the creation (${ratio.toFixed(1)})`, met: ratio <= 5 },
  };
  const writes = results.map((result) => result.writes);
  yield {
    work: '1,000 configs at once',
    unit: 'writes',
    samples: { 'to the pool': writes },
    target: { text: 'at most 100', met: Math.max(...writes) <= 100 },
  };
}
