// What the controller's benchmarks share: configs in bulk, and counts of what the controller does.
import { NODE24, waitUntil, type ApiServer, type Lab } from '../../../lab/index.ts';
import { WatchCache } from '../../../shared/kube/watch-cache.ts';
import { silentLogger } from '../../../shared/log.ts';
import { isTrue } from '../../../shared/resources/conditions.ts';
import { CONFIGS } from '../../../shared/resources/config.ts';
import { startController, type Scene } from '../../cluster/controller/rig.ts';

const CREATORS = 16;
const PATIENT = { timeoutMs: 600_000, intervalMs: 10 };

export const SLASH_16 = { cidr: '172.16.0.0/16', serverIP: '172.16.0.2', pool: undefined };

export function startAsShipped(lab: Lab, api: ApiServer) {
  return startController(lab, api, { node: NODE24 });
}

export async function seconds(work: () => Promise<unknown>): Promise<number> {
  const started = performance.now();
  await work();
  return (performance.now() - started) / 1_000;
}

export async function addConfigs(scene: Scene, count: number, firstMac = 0): Promise<void> {
  let next = 0;
  const creator = async () => {
    for (let n = next++; n < count; n = next++)
      await scene.addConfig(`vm-${n}`, scene.entry(firstMac + n));
  };
  await Promise.all(Array.from({ length: CREATORS }, creator));
}

/** Returns a function that waits until so many configs show an address. */
export async function countAllocated(lab: Lab, api: ApiServer) {
  const stop = new AbortController();
  lab.onClose(() => stop.abort());
  const configs = new WatchCache(api.client, CONFIGS, { log: silentLogger() });
  let allocated = 0;
  configs.onChange((now, before) => {
    allocated += Number(isTrue(now ?? {}, 'Allocated')) - Number(isTrue(before ?? {}, 'Allocated'));
  });
  const listed = configs.refresh();
  void configs.run(stop.signal);
  await listed;
  return (count: number) => waitUntil(`${count} are allocated`, () => allocated >= count, PATIENT);
}

/** By the API server's own count, so refused and needless writes are in it. */
export async function countWrites(api: ApiServer, resources: RegExp): Promise<number> {
  const metrics = await api.kubectl(['get', '--raw=/metrics']);
  return metrics
    .split('\n')
    .filter((line) => /^apiserver_request_total.*verb="(POST|PUT|PATCH|APPLY|DELETE)"/.test(line))
    .filter((line) => resources.test(/[,{]resource="([^"]*)"/.exec(line)?.[1] ?? ''))
    .reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0);
}
