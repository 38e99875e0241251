import { afterEach, beforeEach, expect, onTestFinished, test, vi } from 'vitest';
import { sleep } from '../../shared/clock.ts';
import { recordingLogger } from '../../test/wire/rig/offline.ts';
import { Ownership } from './ownership.ts';

beforeEach(() => vi.useFakeTimers());
afterEach(() => vi.useRealTimers());

const pass = (ms) => vi.advanceTimersByTimeAsync(ms);

function start(world) {
  const { log, lines } = recordingLogger();
  const arp = {
    probe: vi.fn(async () => {
      if (world.broken) throw new Error('arping is not installed');
      if (world.answered) return true;
      await sleep(1_000);
      return false;
    }),
    announce: vi.fn(async () => {}),
  };
  const onChange = () => ownership.holding(ownership.wanted);
  const ownership = new Ownership({ arp, isNamed: () => world.named, onChange, log });
  const stop = new AbortController();
  onTestFinished(() => stop.abort());
  void ownership.run(stop.signal);
  return { ownership, arp, lines };
}

test('the named replica is the owner without probing, whoever else answers', async () => {
  const { ownership, arp } = start({ named: true, answered: true });
  await pass(60_000);
  expect(ownership.wanted).toBe(true);
  expect(arp.probe).not.toHaveBeenCalled();
});

test('another takes over within 3 s of silence, announces it, and gives way to an answer', async () => {
  const world = { named: false, answered: true };
  const { ownership, arp } = start(world);
  await pass(10_000);
  expect([ownership.wanted, arp.announce.mock.calls.length]).toEqual([false, 0]);
  world.answered = false;
  await pass(3_000);
  expect(ownership.wanted).toBe(true);
  await pass(3_000);
  expect(arp.announce).toHaveBeenCalledTimes(4);
  world.answered = true;
  await pass(3_000);
  expect(ownership.wanted).toBe(false);
});

test('an owner that loses the name keeps the address until somebody else answers', async () => {
  const world = { named: true, answered: false };
  const { ownership } = start(world);
  world.named = false;
  ownership.reconsider();
  expect(ownership.wanted).toBe(true);
  await pass(600_000);
  expect(ownership.wanted).toBe(true);
});

test('a standby that is named takes the address at once', () => {
  const world = { named: false, answered: true };
  const { ownership } = start(world);
  world.named = true;
  ownership.reconsider();
  expect(ownership.wanted).toBe(true);
});

test('a probe that cannot run is not taken for silence, and warns once', async () => {
  const { ownership, lines } = start({ named: false, broken: true });
  await pass(60_000);
  expect(ownership.wanted).toBe(false);
  expect(lines).toEqual([expect.stringContaining('arping is not installed')]);
});

test('an owner does not give way to a replica that answers only while it binds', async () => {
  const { ownership, arp } = start({ named: false, answered: false });
  await pass(10_000);
  arp.probe.mockResolvedValueOnce(true);
  for (let step = 0; step < 100; step++) {
    await pass(100);
    expect(ownership.wanted).toBe(true);
  }
});
