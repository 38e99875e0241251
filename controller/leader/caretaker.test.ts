import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { aborted } from '../../shared/clock.ts';
import { whileLeaseStandsStill } from './caretaker.ts';

let lease, duty, unfit, log;

beforeEach(() => {
  vi.useFakeTimers();
  duty = unfit = undefined;
  log = { warn: vi.fn() };
});

afterEach(() => vi.useRealTimers());

const pass = (seconds) => vi.advanceTimersByTimeAsync(seconds * 1_000);
const acts = () => duty?.signal.aborted === false;

async function start({ holderIdentity = 'other', hoursAhead = 0 } = {}) {
  const renewTime = new Date(Date.now() + hoursAhead * 3_600_000).toISOString();
  const spec = { holderIdentity, leaseDurationSeconds: 15, renewTime };
  lease = { metadata: { resourceVersion: '1' }, spec };
  const client = { get: async () => lease };
  const options = { client, log, stop: new AbortController().signal, unfit: () => unfit };
  void whileLeaseStandsStill(options, (given) => aborted((duty = given).signal));
  await pass(0);
}

test.for([-5, 0, 5])(
  "acts at once, and until the Lease is taken, when its holder's clock was %i hours ahead",
  async (hoursAhead) => {
    await start({ hoursAhead });
    expect(acts()).toBe(true);
    await pass(14);
    expect(() => duty.guard()).not.toThrow();
    expect(log.warn).toHaveBeenCalledOnce();
    lease = { ...lease, metadata: { resourceVersion: '2' } };
    await pass(1);
    expect(acts()).toBe(false);
  },
);

test('a live holder ends it with one renewal, and nothing is logged', async () => {
  await start({ hoursAhead: -5 });
  await pass(2);
  lease = { ...lease, metadata: { resourceVersion: '2' } };
  await pass(1);
  expect(acts()).toBe(false);
  await pass(30);
  expect(log.warn).not.toHaveBeenCalled();
});

test('a Lease that was released needs no caretaker', async () => {
  await start({ holderIdentity: '' });
  expect(duty).toBeUndefined();
});

test('a replica that goes blind stops', async () => {
  await start();
  unfit = 'blind';
  await pass(1);
  expect(acts()).toBe(false);
});

test('a replica that was frozen writes nothing before it has looked again', async () => {
  await start();
  vi.spyOn(performance, 'now').mockReturnValue(performance.now() + 20_000);
  expect(() => duty.guard()).toThrow();
  vi.restoreAllMocks();
});
