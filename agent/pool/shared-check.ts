import { sleep } from '../../shared/clock.ts';

/**
 * Lets any number of callers share runs of `check`, one at a time and at least `gapMs` apart. Each
 * caller gets the result of a run that began after it asked. `check` must not reject.
 */
export function shareCheck<T>(check: () => Promise<T>, gapMs: number): () => Promise<T> {
  let free: Promise<unknown> = Promise.resolve();
  let next: Promise<T> | undefined;
  return () =>
    (next ??= free.then(() => {
      next = undefined;
      const result = check();
      free = Promise.all([result, sleep(gapMs)]);
      return result;
    }));
}
