// What a reconciler is, and the one loop that runs them all.
import { messageOf } from '../shared/errors.ts';
import type { KubeClient } from '../shared/kube/client.ts';
import { ApiError, isConflict, isNotFound, TransportError } from '../shared/kube/errors.ts';
import type { KubeObject } from '../shared/kube/object.ts';
import type { Listener, Store } from '../shared/kube/store.ts';
import { WorkQueue } from '../shared/kube/work-queue.ts';
import type { Logger } from '../shared/log.ts';
import type { Cluster } from './cluster.ts';
import type { EventSink } from './events.ts';
import type { Metrics } from './metrics.ts';

/** What reconcilers work with. It lasts for one term of leadership. */
export interface Context {
  cluster: Cluster;
  /** Refuses to send once the term is over. */
  client: KubeClient;
  events: EventSink;
  log: Logger;
  now: () => number;
}

/** To retry, throw. To wait for a change, return nothing. */
export interface Result {
  /** Look again after this long, even if nothing changes. */
  recheckInMs?: number | undefined;
  /** Do not look again for this long, even if something does. */
  restMs?: number | undefined;
}

/** Calls the listener for every object in the store, then for every change. */
export type Follow = <T extends KubeObject>(store: Store<T>, listener: Listener<T>) => void;

export interface Reconciler {
  name: string;
  workers: number;
  /** Maps changes to the keys that they affect. */
  watch(follow: Follow, enqueue: (key: string) => void): void;
  reconcile(key: string): Promise<Result | void>;
}

export function followUntil(signal: AbortSignal): Follow {
  return (store, listener) => {
    for (const object of store.list()) listener(object, undefined);
    store.onChange(listener, signal);
  };
}

/** Both sides of a change that exist. */
export function versions<T>(now: T | undefined, before: T | undefined): T[] {
  return [now, before].filter((object) => object !== undefined);
}

export function earliest(waits: (number | undefined)[]): number | undefined {
  const due = waits.filter((wait) => wait !== undefined);
  return due.length > 0 ? Math.min(...due) : undefined;
}

export async function runReconciler(
  reconciler: Reconciler,
  { log, metrics, signal }: { log: Logger; metrics: Metrics; signal: AbortSignal },
): Promise<void> {
  const { name } = reconciler;
  const queue = new WorkQueue(signal);
  const meter = metrics.meterFor(name, () => (signal.aborted ? 0 : queue.depth));

  const report = (key: string, error: unknown) => {
    const fields = { reconciler: name, key, error: messageOf(error) };
    // These only mean that a cache is behind, and its next event brings the key back.
    if (signal.aborted || isConflict(error) || isNotFound(error))
      return log.debug(fields, 'retrying');
    meter.failed();
    if (error instanceof ApiError || error instanceof TransportError) log.warn(fields, 'retrying');
    else log.error({ ...fields, err: error }, 'retrying');
  };

  const work = async () => {
    for (let key; (key = await queue.take()) !== undefined;) {
      const stopTimer = meter.time();
      let result: Result = {};
      try {
        result = (await reconciler.reconcile(key)) ?? {};
        queue.forget(key);
      } catch (error) {
        report(key, error);
        queue.retry(key);
      }
      stopTimer();
      if (result.recheckInMs !== undefined) queue.addAfter(key, result.recheckInMs);
      queue.done(key, result.restMs);
    }
  };

  reconciler.watch(followUntil(signal), (key) => queue.add(key));
  await Promise.all(Array.from({ length: reconciler.workers }, work));
}
