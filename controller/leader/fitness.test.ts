import { setMaxListeners } from 'node:events';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { sleep } from '../../shared/clock.ts';
import { KubeClient } from '../../shared/kube/client.ts';
import { ApiError } from '../../shared/kube/errors.ts';
import { silentLogger } from '../../shared/log.ts';
import { watchCluster } from '../cluster/cluster.ts';
import { checkFitness } from './fitness.ts';

beforeEach(() => vi.useFakeTimers());
afterEach(() => vi.useRealTimers());

/** A minute in an empty cluster that refuses to list one kind. */
async function fitnessWithout(plural) {
  const request = async ({ path }) => {
    if (path.endsWith(`/${plural}`)) throw new ApiError(403, 'forbidden');
    return { items: [], metadata: { resourceVersion: '1' } };
  };
  const client = new KubeClient({ request, stream: ({ signal }) => sleep(30_000, signal) });
  const log = silentLogger();
  const cluster = watchCluster({ client, log, agentNamespace: 'a', agentServiceAccount: 'a' });
  const fitness = checkFitness(cluster, log);
  const stop = new AbortController();
  setMaxListeners(0, stop.signal);
  for (const each of [...cluster.caches, fitness]) void each.run(stop.signal);
  await vi.advanceTimersByTimeAsync(60_000);
  const found = { unfit: fitness.unfit(), unready: fitness.unready() };
  stop.abort();
  return found;
}

test('a replica that can read everything is fit and ready', async () => {
  expect(await fitnessWithout('nothing')).toEqual({ unfit: undefined, unready: undefined });
});

test('one that cannot read pools is neither', async () => {
  const reason = 'cannot follow ippools: forbidden';
  expect(await fitnessWithout('ippools')).toEqual({ unfit: reason, unready: reason });
});

test('one that cannot read VMs says so, and may still lead', async () => {
  expect(await fitnessWithout('virtualmachines')).toEqual({
    unfit: undefined,
    unready: 'cannot follow virtualmachines: forbidden',
  });
});
