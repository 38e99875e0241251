// The timing rules, on a fake clock. test/cluster runs the elector against a real API server.
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { aborted, sleep } from '../clock.ts';
import { silentLogger } from '../log.ts';
import { KubeClient } from './client.ts';
import { Elector } from './elector.ts';
import { ApiError, TransportError } from './errors.ts';

let lease;

beforeEach(() => {
  vi.useFakeTimers();
  lease = undefined;
});

afterEach(() => vi.useRealTimers());

const pass = (seconds) => vi.advanceTimersByTimeAsync(seconds * 1_000);

function stand(identity, settings = {}) {
  const stop = new AbortController();
  const candidate = {
    cutOff: false,
    latencyMs: 0,
    /** Faults for the next requests: a status, 'hangs', or 'lost' for an answer that never comes. */
    faults: [],
    unfit: undefined,
    requests: [],
    terms: 0,
    term: undefined,
    leads: () => candidate.term?.signal.aborted === false,
    ...settings,
  };
  const request = async ({ method, body, timeoutMs, impatient }) => {
    candidate.requests.push(method);
    const fault = candidate.faults.shift();
    const latencyMs = fault === 'hangs' ? Infinity : candidate.latencyMs;
    if (latencyMs) await sleep(Math.min(latencyMs, timeoutMs));
    if (candidate.cutOff || latencyMs > timeoutMs) throw new TransportError('no answer');
    if (fault === 429 && impatient) throw new ApiError(429, 'busy', 8_000);
    if (fault === 429) await sleep(8_000);
    if (!lease && method !== 'POST') throw new ApiError(404, 'not found');
    if (method === 'GET') return lease;
    const version = lease?.metadata.resourceVersion;
    if (body.metadata.resourceVersion !== version) throw new ApiError(409, 'conflict');
    lease = { ...body, metadata: { name: 'l', resourceVersion: String(Number(version ?? 0) + 1) } };
    if (fault === 'lost') throw new TransportError('reset');
    return lease;
  };
  const elector = new Elector({
    client: new KubeClient({ request }),
    lease: { name: 'l' },
    identity,
    log: silentLogger(),
    unfit: () => candidate.unfit,
  });
  const stopped = elector.run(stop.signal, (term) => {
    candidate.terms++;
    return aborted((candidate.term = term).signal);
  });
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
  lease = { metadata: { name: 'l', resourceVersion: '1' }, spec };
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

test('a renewal is one request', async () => {
  const a = stand('a');
  await pass(7);
  expect(a.requests).toEqual(['GET', 'POST', 'PUT', 'PUT', 'PUT']);
});

test.for([3_000, 4_500, 4_900])(
  'one term lasts when every request takes %i ms',
  async (latencyMs) => {
    const [a, b] = [stand('a', { latencyMs }), stand('b', { latencyMs })];
    await pass(300);
    expect([a.leads(), a.terms, b.terms]).toEqual([true, 1, 0]);
  },
);

test.for([[[429]], [[429, 429, 429]], [['hangs']], [['lost']]])(
  'the term outlasts renewals that fail with %j',
  async ([faults]) => {
    const [a, b] = [stand('a'), stand('b')];
    await pass(3);
    a.faults = [...faults];
    await pass(60);
    expect([a.faults, a.leads(), a.terms, b.terms]).toEqual([[], true, 1, 0]);
  },
);

test('a throttled leader asks no more often than usual', async () => {
  const a = stand('a');
  await pass(1);
  a.requests = [];
  a.faults = Array(100).fill(429);
  await pass(60);
  expect(a.requests.length).toBeLessThanOrEqual(31);
});

test.for([
  ['is restored from a backup', (backup) => backup],
  ['is deleted', () => undefined],
])('a new term begins when the Lease %s', async ([, after]) => {
  const a = stand('a');
  await pass(1);
  const backup = lease;
  await pass(4);
  lease = after(backup);
  await pass(2);
  expect([a.leads(), a.terms]).toEqual([true, 2]);
});

test('a leader stops as soon as it sees another holder', async () => {
  const a = stand('a');
  await pass(1);
  lease = { metadata: { name: 'l', resourceVersion: '9' }, spec: { holderIdentity: 'other' } };
  await pass(1);
  expect(a.leads()).toBe(false);
});

test('an unfit leader hands over, and stands again only once it is fit', async () => {
  const [a, b] = [stand('a'), stand('b')];
  await pass(1);
  a.unfit = 'blind';
  await pass(4);
  expect([a.leads(), b.leads()]).toEqual([false, true]);
  await b.stop();
  await pass(60);
  expect(a.leads()).toBe(false);
  a.unfit = undefined;
  await pass(2);
  expect(a.leads()).toBe(true);
});

test.for([-5, 5])('a step of the wall clock by %i hours changes nothing', async (hours) => {
  const [a, b] = [stand('a'), stand('b')];
  await pass(3);
  vi.setSystemTime(Date.now() + hours * 3_600_000);
  await pass(60);
  expect([a.leads(), a.terms, b.terms]).toEqual([true, 1, 0]);
});
