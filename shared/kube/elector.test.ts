// The timing rules, on a fake clock. test/cluster runs the elector against a real API server.
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { aborted } from '../clock.ts';
import { silentLogger } from '../log.ts';
import { Elector } from './elector.ts';
import { ApiError, TransportError } from './errors.ts';

let lease;

beforeEach(() => {
  vi.useFakeTimers();
  lease = undefined;
});

afterEach(() => vi.useRealTimers());

const pass = (seconds) => vi.advanceTimersByTimeAsync(seconds * 1_000);

function stand(identity) {
  const stop = new AbortController();
  const candidate = {
    cutOff: false,
    term: undefined,
    leads: () => candidate.term?.signal.aborted === false,
  };
  const reach = () => {
    if (candidate.cutOff) throw new TransportError('cut off');
    return lease;
  };
  const write = async (_kind, next) => {
    const version = reach()?.metadata.resourceVersion;
    if (next.metadata.resourceVersion !== version) throw new ApiError(409, 'conflict');
    lease = { ...next, metadata: { resourceVersion: `${version}+` } };
    return lease;
  };
  const client = { get: async () => reach(), create: write, update: write };
  const elector = new Elector({ client, lease: { name: 'l' }, identity, log: silentLogger() });
  const stopped = elector.run(stop.signal, (term) => aborted((candidate.term = term).signal));
  return Object.assign(candidate, { stop: () => (stop.abort(), stopped) });
}

test('of two who stand at once, one leads for as long as it renews', async () => {
  const [a, b] = [stand('a'), stand('b')];
  await pass(120);
  expect([a.leads(), b.leads()]).toEqual([true, false]);
  expect(lease.spec).toMatchObject({
    holderIdentity: 'a',
    leaseDurationSeconds: 15,
    leaseTransitions: 0,
  });
  expect(lease.spec.renewTime).toMatch(/\.\d{6}Z$/);
});

test('a leader that is cut off stops before its successor starts', async () => {
  const [a, b] = [stand('a'), stand('b')];
  await pass(4);
  a.cutOff = true;
  await pass(9.9);
  expect(a.leads()).toBe(true);
  await pass(0.1);
  expect([a.leads(), b.leads()]).toEqual([false, false]);
  expect(() => a.term.guard()).toThrow('no longer the leader');
  await pass(4.9);
  expect(b.leads()).toBe(false);
  await pass(2.2);
  expect(b.leads()).toBe(true);
});

test('a leader that lost its term stands again', async () => {
  const a = stand('a');
  await pass(1);
  a.cutOff = true;
  await pass(30);
  a.cutOff = false;
  await pass(2);
  expect(a.leads()).toBe(true);
});

test('a leader that stops hands over at the next try', async () => {
  const [a, b] = [stand('a'), stand('b')];
  await pass(3);
  await a.stop();
  await pass(2);
  expect(b.leads()).toBe(true);
});

test('a holder is given the duration that it stated, whatever its clock said', async () => {
  const spec = {
    holderIdentity: 'go',
    leaseDurationSeconds: 45,
    renewTime: '1999-01-01T00:00:00.000000Z',
  };
  lease = { metadata: { resourceVersion: '1' }, spec };
  const a = stand('a');
  await pass(44.9);
  expect(a.leads()).toBe(false);
  await pass(0.2);
  expect(a.leads()).toBe(true);
});

test('the guard fails at once in a process that was frozen, before any timer has run', async () => {
  const a = stand('a');
  await pass(1);
  vi.spyOn(performance, 'now').mockReturnValue(performance.now() + 20_000);
  expect(() => a.term.guard()).toThrow('no longer the leader');
  vi.restoreAllMocks();
});
