import { afterEach, beforeEach, expect, onTestFinished, test, vi } from 'vitest';
import { formatIpv4, parseIpv4 } from '../../shared/address.ts';
import { sleep } from '../../shared/clock.ts';
import { offlineAgent, recordingLogger } from '../../test/wire/rig/offline.ts';
import { MAC, samplePool, STRANGER } from '../../test/wire/rig/pools.ts';
import { LookAhead } from './look-ahead.ts';

beforeEach(() => vi.useFakeTimers());
afterEach(() => vi.useRealTimers());

const pass = (ms) => vi.advanceTimersByTimeAsync(ms);
const at = (host) => `192.168.48.${host}`;
const poolOf = (last, ledger = {}) =>
  samplePool({ pool: { start: at(100), end: at(last) } }, ledger);

function start(first, answerFor) {
  const { pool } = offlineAgent(first);
  const world = { asked: [], current: true, findings: {} };
  const lookUpMacs = async (_nic, addresses) => {
    world.asked.push(...addresses.map(formatIpv4));
    await sleep(2_500);
    return new Map(
      addresses.map((each) => [each, answerFor(formatIpv4(each))]).filter(([, mac]) => mac),
    );
  };
  const { log } = recordingLogger();
  const isCurrent = () => world.current;
  const service = new LookAhead({ pool, findings: world.findings, isCurrent, lookUpMacs, log });
  onTestFinished(() => service.detached());
  service.roleChanged('owner');
  const update = (next) => (pool.update(next), service.poolChanged());
  const inUse = () => [...world.findings.survey.inUse.keys()].map(formatIpv4);
  return Object.assign(world, { service, update, inUse });
}

test('an address in use is found, looked past, and let go when its host leaves', async () => {
  const squatted = new Set([at(101), at(109)]);
  const world = start(poolOf(200, { [at(100)]: MAC }), (ip) => squatted.has(ip) && STRANGER);
  await pass(10_000);
  expect(world.inUse()).toEqual([at(101), at(109)]);
  expect(world.asked).not.toContain(at(100));
  squatted.delete(at(109));
  await pass(30_000);
  expect(world.inUse()).toEqual([at(101)]);
});

test('a guest that is given an address during the look is not taken for a squatter', async () => {
  const world = start(poolOf(200), (ip) => ip === at(100) && MAC);
  await pass(1_000);
  world.update(poolOf(200, { [at(100)]: MAC }));
  await pass(3_000);
  expect(world.inUse()).toEqual([]);
});

test.each([200, 101])(
  'proxy ARP makes no address count as in use, in a range up to %i',
  async (last) => {
    const world = start(poolOf(last), () => STRANGER);
    await pass(5_000);
    expect(world.findings.survey).toEqual({ inUse: new Map(), proxies: new Set([STRANGER]) });
  },
);

test('a burst of allocations does not raise the rate beyond 8 addresses in 5 s', async () => {
  const world = start(poolOf(250), () => undefined);
  const ledger = {};
  for (let host = 100; host < 200; host++) {
    ledger[at(host)] = 'EXCLUDED';
    world.update(poolOf(250, { ...ledger }));
    await pass(200);
  }
  expect(world.asked.length).toBeLessThanOrEqual(32);
  await pass(10_000);
  expect(world.asked).toContain(at(207));
});

test('a standby and a stale owner ask for nothing, and report nothing', async () => {
  for (const stop of [
    (world) => world.service.roleChanged('standby'),
    (world) => (world.current = false),
  ]) {
    const world = start(poolOf(200), (ip) => ip === at(100) && STRANGER);
    await pass(15_000);
    expect(world.findings.survey.inUse).toEqual(new Map([[parseIpv4(at(100)), STRANGER]]));
    stop(world);
    world.asked.length = 0;
    await pass(120_000);
    expect([world.asked, world.findings.survey]).toEqual([[], undefined]);
  }
});
