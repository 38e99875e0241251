import { setImmediate } from 'node:timers/promises';
import { once } from 'node:events';
import { afterEach, expect, test, vi } from 'vitest';
import { recordingLogger } from '../../test/wire/rig/offline.ts';
import { Features } from './features.ts';

afterEach(() => vi.useRealTimers());

function ownerFeature() {
  const { lines, log } = recordingLogger();
  const state = { wanted: true, fault: undefined, steps: [] };
  const run = async (_nic, signal, onServing) => {
    if (state.fault) throw new Error(state.fault);
    state.steps.push('open');
    onServing();
    await once(signal, 'abort');
    await setImmediate();
    state.steps.push('close');
  };
  const ports = () => [53, 8080].map((port) => ({ protocol: 'tcp', port }));
  const feature = {
    name: 'dns',
    runsOn: 'owner',
    wanted: () => state.wanted,
    ports,
    run,
    metrics: ['queries'],
  };
  const features = new Features([feature], { nic: 'eth1', httpPort: 8080, log });
  return { features, state, lines };
}

test('a feature that is not asked for does not run, and has no port and no metric', async () => {
  const { features, state } = ownerFeature();
  state.wanted = false;
  features.runIn({ all: 'nic', owner: 'first' });
  await features.stopped();
  expect([state.steps, features.ports, features.metrics]).toEqual([[], [], []]);
});

test("a standby shows its metrics and opens its ports, but never the agent's HTTP port", async () => {
  const { features, state } = ownerFeature();
  features.runIn({ all: 'nic' });
  await features.stopped();
  expect(features.metrics).toEqual(['queries']);
  expect(state.steps).toEqual([]);
  expect(features.ports).toEqual([{ protocol: 'tcp', port: 53 }]);
});

test('it has closed in one place before it opens in the next', async () => {
  const { features, state } = ownerFeature();
  for (const owner of ['first', 'first', 'second']) {
    features.runIn({ all: 'nic', owner });
    await vi.waitUntil(() => !features.starting, { interval: 1 });
  }
  features.runIn({});
  await features.stopped();
  expect(state.steps).toEqual(['open', 'close', 'open', 'close']);
});

test('a failure is logged once, and reported until a run serves', async () => {
  vi.useFakeTimers();
  const { features, state, lines } = ownerFeature();
  state.fault = 'port 53 is in use';
  features.runIn({ all: 'nic', owner: 'first' });
  await vi.advanceTimersByTimeAsync(60_000);
  expect(features.failures).toEqual([{ feature: 'dns', message: 'port 53 is in use' }]);
  expect(lines).toHaveLength(1);

  state.fault = undefined;
  await vi.advanceTimersByTimeAsync(5_000);
  expect(features.failures).toEqual([]);
});
