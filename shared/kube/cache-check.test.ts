// A cache and its check on a fake clock. test/cluster runs them against real API servers.
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { sleep } from '../clock.ts';
import { silentLogger } from '../log.ts';
import { CacheCheck } from './cache-check.ts';
import { KubeClient } from './client.ts';
import { ApiError, TransportError } from './errors.ts';
import { NODES } from './kinds.ts';
import { WatchCache } from './watch-cache.ts';

let api, cache, check, stop;

class FakeApi {
  objects = new Map();
  revision = 1;
  latencyMs = 0;
  /** Watches that are open now, or opened later, bring nothing. */
  deaf = false;
  /** A balancer cuts each watch after this long. */
  cutAfterSeconds = Infinity;
  /** The status that each kind of request gets instead of an answer. */
  refusals = {};
  counts = { list: 0, sample: 0, watch: 0 };
  #events = [];

  set(name) {
    const object = { metadata: { name, uid: name, resourceVersion: String(++this.revision) } };
    this.objects.set(name, object);
    this.#events.push({ type: 'MODIFIED', object });
  }

  restore(objects, revision) {
    Object.assign(this, { objects, revision });
    this.#events = [];
  }

  async request({ query, accept, signal }) {
    await this.#admit(accept ? 'sample' : 'list', signal, !query.continue);
    const start = Number(query.continue ?? 0);
    const items = [...this.objects.values()].slice(start, start + query.limit);
    const rest = this.objects.size - start - items.length;
    const more = rest > 0 && { continue: String(start + items.length), remainingItemCount: rest };
    return { items, metadata: { resourceVersion: String(this.revision), ...more } };
  }

  async stream({ query, signal }, onLine) {
    await this.#admit('watch', signal, true);
    const version = Number(query.resourceVersion);
    let next = 0;
    for (let second = 0; second < query.timeoutSeconds && !signal.aborted; second++) {
      if (second === this.cutAfterSeconds) throw new TransportError('cut');
      for (; !this.deaf && next < this.#events.length; next++) {
        const event = this.#events[next];
        if (Number(event.object.metadata.resourceVersion) > version) onLine(event);
      }
      await sleep(1_000, signal);
    }
  }

  async #admit(kind, signal, counted) {
    if (counted) this.counts[kind]++;
    await sleep(this.latencyMs, signal);
    signal.throwIfAborted();
    if (this.refusals[kind]) throw new ApiError(this.refusals[kind], `${kind} refused`, 1_000);
  }
}

const pass = (seconds) => vi.advanceTimersByTimeAsync(seconds * 1_000);

async function follow(objects, options) {
  for (let n = 0; n < objects; n++) api.set(`n-${n}`);
  cache = new WatchCache(new KubeClient(api), NODES, { log: silentLogger(), ...options });
  check = new CacheCheck(cache, silentLogger());
  void cache.run(stop.signal);
  void check.run(stop.signal);
  await pass(1);
}

/** Changes something every second, and returns each fault that the check reported meanwhile. */
async function churn(seconds) {
  const faults = new Set();
  for (let n = 0; n < seconds; n++) {
    api.set(`new-${api.revision}`);
    await pass(1);
    if (check.fault) faults.add(check.fault);
  }
  return [...faults];
}

beforeEach(() => {
  vi.useFakeTimers();
  api = new FakeApi();
  stop = new AbortController();
});

afterEach(() => {
  stop.abort();
  vi.useRealTimers();
});

test('at rest, 10,000 objects cost a sample every 10 s and no list', async () => {
  await follow(10_000);
  api.revision += 5_000;
  await pass(600);
  expect(api.counts.list).toBe(1);
  expect(api.counts.sample).toBeGreaterThanOrEqual(50);
  expect(api.counts.sample).toBeLessThanOrEqual(75);
  expect(check.fault).toBeUndefined();
});

test('a watch that brings changes needs no sample', async () => {
  await follow(20);
  expect(await churn(120)).toEqual([]);
  expect(api.counts).toMatchObject({ list: 1, sample: 0 });
});

test('a slow server is no cause for another list, however long the first takes', async () => {
  api.latencyMs = 4_500;
  await follow(10_000);
  for (let n = 0; n < 40; n++) {
    expect(await churn(1)).toEqual([]);
    await pass(23);
  }
  expect([cache.size, api.counts.list]).toEqual([10_040, 1]);
});

test.for([
  ['a new object', () => api.set('new')],
  ['a deletion', () => api.objects.delete('n-19')],
  ['an edit in the sample', () => api.set('n-3')],
])('%s that the watch misses is listed within 25 s', async ([, change]) => {
  await follow(20);
  api.deaf = true;
  change();
  await pass(25);
  expect(cache.list()).toEqual([...api.objects.values()]);
  await pass(120);
  expect([api.counts.list, check.fault]).toEqual([2, undefined]);
});

test('a server that has gone back is listed again, even with as many objects', async () => {
  await follow(20);
  const backup = [new Map(api.objects), api.revision];
  api.set('n-19');
  await pass(2);
  api.restore(...backup);
  await pass(25);
  expect(cache.list()).toEqual([...api.objects.values()]);
});

test('a version that a restored server has used again is not taken for the held one', async () => {
  await follow(1);
  const other = { metadata: { ...api.objects.get('n-0').metadata, uid: 'other' } };
  api.restore(new Map([['n-0', other]]), api.revision);
  void cache.refresh();
  await pass(1);
  expect(cache.list()).toEqual([other]);
});

test('a list replaces what another schema had pruned, and keeps the objects that are unchanged', async () => {
  await follow(2);
  const unchanged = cache.get('n-1');
  const whole = { ...api.objects.get('n-0'), spec: { unschedulable: true } };
  api.objects.set('n-0', whole);
  void cache.refresh();
  await pass(1);
  expect(cache.get('n-0')).toEqual(whole);
  expect(cache.get('n-1')).toBe(unchanged);
});

test('a watch that stays deaf after a new list is a fault, until it brings a change', async () => {
  await follow(20);
  api.deaf = true;
  expect(await churn(45)).toEqual(['the watch on nodes brings no changes']);
  api.deaf = false;
  await churn(15);
  expect(check.fault).toBeUndefined();
});

test('a cache that is behind and cannot list is blind, until it can', async () => {
  await follow(20);
  api.deaf = true;
  api.refusals.list = 500;
  expect(await churn(30)).toEqual([]);
  expect(await churn(15)).toEqual([expect.stringMatching(/^cannot follow nodes: the API has/)]);
  api.refusals = {};
  await pass(7);
  expect(check.fault).toBeUndefined();
});

test('a cache that may not read any more is blind, and says why', async () => {
  await follow(20);
  api.refusals = { list: 403, sample: 403, watch: 403 };
  await pass(45);
  expect(check.fault).toBe('cannot follow nodes: sample refused');
});

test.for([
  [404, { optional: true }],
  [403, { mayBeForbidden: true }],
])('%i under %j reads as empty, is no fault, and may end', async ([status, options]) => {
  api.refusals = { list: status, sample: status, watch: status };
  await follow(3, options);
  await pass(120);
  expect([cache.synced, cache.size, check.fault]).toEqual([true, 0, undefined]);
  api.refusals = {};
  await pass(4);
  expect(cache.size).toBe(3);
});

test('a balancer that cuts idle watches causes no list and no delay', async () => {
  api.cutAfterSeconds = 20;
  await follow(20);
  await pass(600);
  api.set('new');
  await pass(2);
  expect([cache.size, api.counts.list]).toEqual([21, 1]);
});

test('429 on every watch brings no storm of lists, and no fault', async () => {
  api.refusals.watch = 429;
  await follow(20);
  await pass(40);
  expect(api.counts.list).toBe(1);
  await pass(560);
  expect(api.counts.list).toBeLessThanOrEqual(5);
  expect(api.counts.watch).toBeLessThan(45);
  expect(await churn(120)).toEqual([]);
  await pass(25);
  expect(cache.size).toBe(140);
});

test('429 on every sample is no fault', async () => {
  await follow(20);
  api.refusals.sample = 429;
  await pass(120);
  expect([api.counts.list, check.fault]).toEqual([1, undefined]);
});

test.for([403, 410, 500])('%i on every watch slows the lists to a few a minute', async (status) => {
  api.refusals.watch = status;
  await follow(20);
  await pass(60);
  api.counts.list = 0;
  await pass(60);
  expect(api.counts.list).toBeLessThanOrEqual(4);
});
