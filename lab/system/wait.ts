import { sleep } from '../../shared/clock.ts';

export interface WaitOptions {
  timeoutMs?: number;
  intervalMs?: number;
}

type Falsy = false | 0 | '' | null | undefined;

/** Polls until `check` returns a truthy value, and returns that. An exception means "not yet". */
export async function waitUntil<T>(
  what: string,
  check: () => T | Falsy | Promise<T | Falsy>,
  { timeoutMs = 30_000, intervalMs = 50 }: WaitOptions = {},
): Promise<T> {
  const deadline = performance.now() + timeoutMs;
  for (;;) {
    let cause: unknown;
    try {
      const value = await check();
      if (value) return value;
    } catch (error) {
      cause = error;
    }
    if (performance.now() > deadline) {
      const last = cause instanceof Error ? `: ${cause.message}` : '';
      throw new Error(`gave up after ${timeoutMs / 1_000} s waiting until ${what}${last}`);
    }
    await sleep(intervalMs);
  }
}
