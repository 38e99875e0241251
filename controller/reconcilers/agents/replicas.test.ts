import { describe, expect, test } from 'vitest';
import { planRemovals } from './removals.ts';
import { leastNeededFirst, countReplicas, EXTRAS_STAY_MS, areAllWell } from './replicas.ts';

const LABEL = 'network.harvesterhci.io/vlan';
const network = { metadata: { labels: { 'network.harvesterhci.io/clusternetwork': 'vlan' } } };
const ready = (is) => ({ conditions: [{ type: 'Ready', status: is ? 'True' : 'Unknown' }] });

/** `a1` is a pod on node `a`. Names sort as ages do, the oldest first. */
const replicasOf = (hearings) =>
  Object.entries(hearings).map(([name, hearing]) => ({
    pod: {
      metadata: { name },
      spec: { nodeName: name[0] },
      status: { ...ready(true), podIP: 'x' },
    },
    contact: 'answers',
    hearing,
  }));

/** Each letter is a node. */
function contextOf({ all = 'abc', tainted = '', down = '', unlabelled = '' } = {}) {
  const without = (letters) => new Set(all.split('').filter((name) => !letters.includes(name)));
  const nodeNamed = (name) => ({
    metadata: { name, labels: unlabelled.includes(name) ? {} : { [LABEL]: 'true' } },
    status: ready(!down.includes(name)),
  });
  const available = without(unlabelled + tainted + down);
  const [carriers, eligible] = [without(unlabelled), without(unlabelled + tainted)];
  const placement = { carriers, eligible, available, schedulable: available };
  return { network, nodes: { get: nodeNamed }, placement };
}

const total = (hearings, nodes?, fleet?) =>
  countReplicas({
    ...contextOf(nodes),
    asked: 2,
    replicas: replicasOf(hearings),
    live: { total: 2, extra: 0 },
    wellForMs: 0,
    ...fleet,
  }).total;

describe('the number of replicas', () => {
  test('is what the pool asks for, up to the nodes that carry the network', () => {
    expect([1, 3, 9].map((asked) => total({}, {}, { asked }))).toEqual([1, 3, 3]);
    expect([total({}, { all: 'a' }), total({}, { all: '' })]).toEqual([1, 2]);
  });

  test('is never lowered by a taint, and never raised for a tainted node', () => {
    const live = { total: 1, extra: 0 };
    expect(total({}, { all: 'ab', tainted: 'a' })).toBe(2);
    expect(total({}, { all: 'ab', tainted: 'ab' })).toBe(2);
    expect(total({}, { all: 'ab', tainted: 'b' }, { live })).toBe(1);
    expect(total({}, { all: 'a', tainted: 'a' }, { live })).toBe(1);
  });

  test('rises by one for each deaf replica, by two at most, and only onto a further node', () => {
    const all = 'abcdef';
    expect(total({ a1: 'unknown', b1: 'hears' }, { all })).toBe(2);
    expect(total({ a1: 'deaf', b1: 'hears' }, { all })).toBe(3);
    expect(total({ a1: 'deaf', b1: 'deaf', c1: 'deaf' }, { all })).toBe(4);
    expect(total({ a1: 'deaf', b1: 'deaf' })).toBe(3);
    expect(total({ a1: 'deaf', b1: 'deaf' }, { tainted: 'c' })).toBe(2);
    expect(total({ a1: 'deaf', b1: 'deaf' }, { tainted: 'a' })).toBe(3);
  });

  test('falls only some minutes after all hear again, or when a node is lost', () => {
    const hearing = { a1: 'hears', b1: 'hears', c1: 'hears' };
    const live = { total: 3, extra: 1 };
    expect(total(hearing, {}, { live, wellForMs: EXTRAS_STAY_MS - 1 })).toBe(3);
    expect(total(hearing, { tainted: 'c' }, { live })).toBe(3);
    expect(total(hearing, {}, { live, wellForMs: EXTRAS_STAY_MS })).toBe(2);
    expect(total({ ...hearing, a1: 'deaf' }, { down: 'a' }, { live })).toBe(2);
  });

  test('waits to fall while a new leader has not heard from a replica', () => {
    const replicas = replicasOf({ a1: 'unknown' });
    expect(areAllWell(replicas)).toBe(true);
    expect(areAllWell([{ ...replicas[0], contact: 'never' }])).toBe(false);
  });

  test('allows a second, to stand in for a lone one that is misplaced', () => {
    expect(total({ a1: 'hears' }, { unlabelled: 'a' }, { asked: 1 })).toBe(2);
  });
});

test.each([
  ['the deaf before the hearing, owner or not', { a1: 'deaf', b1: 'hears' }, {}, 'a1 b1'],
  [
    'the youngest first, and the owner last',
    { a1: 'hears', b1: 'hears', c1: 'hears' },
    {},
    'c1 b1 a1',
  ],
  [
    'the second on a node before a deaf one',
    { a1: 'deaf', b1: 'hears', b2: 'hears' },
    {},
    'b2 a1 b1',
  ],
  ['the lost first', { a1: 'unknown', b1: 'hears', b2: 'hears' }, { down: 'a' }, 'a1 b2 b1'],
  [
    'one that hears last, though its node looks lost',
    { b1: 'hears', c1: 'deaf' },
    { down: 'bc' },
    'c1 b1',
  ],
])('replicas go %s', (_, hearings, nodes, order) => {
  const pods = leastNeededFirst(replicasOf(hearings), 'a1', contextOf(nodes));
  expect(pods.map(({ metadata }) => metadata.name).join(' ')).toBe(order);
});

describe('a working pod is moved', () => {
  const isPresent = ({ metadata }) => !metadata.name.endsWith('-agent');
  const moved = (hearings, nodes?) =>
    planRemovals({
      ...contextOf(nodes),
      replicas: replicasOf(hearings),
      isPresent,
      owner: 'a2',
    }).map(({ pod, reason }) => `${pod.metadata.name} ${reason}`);

  test('never while only deaf ones would be left', () => {
    expect(moved({ a1: 'hears', b1: 'deaf' }, { unlabelled: 'a' })).toEqual([]);
    expect(moved({ a1: 'hears', b1: 'hears' }, { unlabelled: 'a' })).toEqual(['a1 Misplaced']);
    expect(moved({ 'a-agent': 'unknown', b1: 'deaf' })).toEqual([]);
    expect(moved({ 'a-agent': 'unknown', b1: 'hears' })).toEqual(['a-agent Superseded']);
  });

  test('off a shared node, among any number of replicas, if a node has none', () => {
    expect(moved({ a1: 'hears', a2: 'hears', b1: 'deaf' })).toEqual(['a1 SharedNode']);
    expect(moved({ a1: 'hears', a2: 'hears', b1: 'deaf' }, { all: 'ab' })).toEqual([]);
  });
});
