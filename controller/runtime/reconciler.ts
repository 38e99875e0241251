// What a reconciler is, and the one loop that runs them all.
import { messageOf } from '../../shared/errors.ts';
import { ApiError, isConflict, isNotFound, TransportError } from '../../shared/kube/errors.ts';
import { WorkQueue } from '../../shared/kube/work-queue.ts';
import type { Logger } from '../../shared/log.ts';
import type { Watch } from './watches.ts';

/** To retry, throw. To wait for a change, return nothing. */
export interface Result {
  /** Look again after this long, even if nothing changes. */
  recheckInMs?: number | undefined;
  /** Do not look again for this long, even if something does. */
  restMs?: number | undefined;
}

export interface Reconciler {
  name: string;
  workers: number;
  /** What wakes it. */
  watches: Watch[];
  /** Workers take from the lanes in turn, so that a flood in one delays the others by little. */
  laneOf?: (key: string) => string;
  /** A flood also slows the API server for everyone, by as many requests as it has under way. */
  workersPerLane?: number;
  reconcile(key: string): Promise<Result | void>;
}

/** Where the loop counts its work. */
export interface Meters {
  meterFor(reconciler: string, depth: () => number): { time(): () => void; failed(): void };
}

export async function runReconciler(
  reconciler: Reconciler,
  { log, metrics, signal }: { log: Logger; metrics: Meters; signal: AbortSignal },
): Promise<void> {
  const { name } = reconciler;
  const queue = new WorkQueue(signal, reconciler.laneOf, reconciler.workersPerLane);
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

  for (const watch of reconciler.watches) watch((key) => queue.add(key), signal);
  await Promise.all(Array.from({ length: reconciler.workers }, work));
}
