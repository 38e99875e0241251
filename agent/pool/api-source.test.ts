import { afterEach, expect, test, vi } from 'vitest';
import { sleep } from '../../shared/clock.ts';
import { shareCheck } from './api-source.ts';

afterEach(() => vi.useRealTimers());

test('callers share a run, but never one that began before they asked', async () => {
  vi.useFakeTimers();
  const start = Date.now();
  const check = shareCheck(async () => {
    const began = Date.now() - start;
    await sleep(100);
    return began;
  }, 500);
  const results = [check(), check()];
  await vi.advanceTimersByTimeAsync(50);
  results.push(check());
  await vi.advanceTimersByTimeAsync(200);
  results.push(check());
  await vi.advanceTimersByTimeAsync(1_000);
  expect(await Promise.all(results)).toEqual([0, 0, 500, 500]);
});
