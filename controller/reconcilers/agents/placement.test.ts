import { expect, test } from 'vitest';
import { LatestValues } from '../../runtime/watches.ts';
import { Placements } from './placement.ts';

const network = { metadata: { labels: { 'network.harvesterhci.io/clusternetwork': 'vlan' } } };
const carrier = { 'network.harvesterhci.io/vlan': 'true' };
const node = (name, { ready = 'True', labels = carrier, allocatable = {}, ...spec } = {}) => ({
  metadata: { name, labels },
  spec,
  status: { allocatable, conditions: [{ type: 'Ready', status: ready }] },
});
const tainted = (name, key, effect = 'NoSchedule') => node(name, { taints: [{ key, effect }] });

function placementsOn(all, settings = {}) {
  const nodes = new LatestValues();
  for (const each of all) nodes.set(each.metadata.name, each);
  const placements = new Placements(nodes, { tolerations: [], nodeSelector: {}, ...settings });
  const woken = [];
  placements.watch((group) => woken.push(group), new AbortController().signal);
  return { nodes, placements, woken };
}

const mixed = [
  node('plain'),
  node('no-vlan', { labels: {} }),
  node('down', { ready: 'Unknown' }),
  node('cordoned', { unschedulable: true }),
  tainted('just-back', 'node.kubernetes.io/unreachable'),
  tainted('full-disk', 'node.kubernetes.io/disk-pressure'),
  tainted('witness', 'node-role.kubernetes.io/etcd', 'NoExecute'),
  tainted('reluctant', 'example.com/busy', 'PreferNoSchedule'),
];

test('a node that is out of action still carries the network, but takes no agent', () => {
  const { carriers, eligible, available, schedulable } = placementsOn(mixed).placements.of(
    'g',
    {},
    network,
  );
  expect([...carriers].filter((name) => !eligible.has(name))).toEqual(['witness']);
  expect([...eligible].filter((name) => !available.has(name))).toEqual([
    'down',
    'cordoned',
    'full-disk',
  ]);
  expect([...available]).toEqual(['plain', 'just-back', 'reluctant']);
  expect([...schedulable]).toEqual(['plain', 'reluctant']);
});

test('a toleration opens a tainted node', () => {
  const tolerations = [{ key: 'node-role.kubernetes.io/etcd', operator: 'Exists' }];
  const { placements } = placementsOn(mixed, { tolerations });
  expect(placements.of('g', {}, network).available).toContain('witness');
});

test("a node must match both the chart's selector and the pool's", () => {
  const labelled = (name, labels) => node(name, { labels: { ...carrier, ...labels } });
  const all = [
    labelled('a', { a: '1' }),
    labelled('b', { b: '1' }),
    labelled('ab', { a: '1', b: '1' }),
  ];
  const { placements } = placementsOn(all, { nodeSelector: { a: '1' } });
  const pool = { spec: { agent: { nodeSelector: { b: '1' } } } };
  expect([...placements.of('g', pool, network).carriers]).toEqual(['ab']);
});

test("only a node that has the network's device takes an agent", () => {
  const offering = (count) => node(count, { allocatable: { 'example.com/br': count } });
  const { placements } = placementsOn([node('none'), offering('0'), offering('1k')]);
  const annotations = { 'k8s.v1.cni.cncf.io/resourceName': 'example.com/br' };
  expect([...placements.of('g', {}, { metadata: { annotations } }).available]).toEqual(['1k']);
});

test('as nodes fall silent, pools are woken only for the last few, however many there are', () => {
  const wakesWith = (count) => {
    const names = Array.from({ length: count }, (_, n) => `n${n}`);
    const { nodes, placements, woken } = placementsOn(names.map((name) => node(name)));
    for (let pool = 0; pool < 300; pool++) placements.of(`${pool}`, {}, network);
    for (const name of names) nodes.set(name, node(name, { ready: 'Unknown' }));
    expect(placements.of('0', {}, network).available.size).toBe(0);
    return woken.length;
  };
  expect(wakesWith(10)).toBeGreaterThan(0);
  expect(wakesWith(200)).toBe(wakesWith(10));
});

test('a pool is woken by its own nodes only, and not once it is forgotten', () => {
  const { nodes, placements, woken } = placementsOn(mixed);
  placements.of('kept', {}, network);
  placements.of('forgotten', {}, network);
  placements.forget('forgotten');
  nodes.set('no-vlan', undefined);
  nodes.set('plain', undefined);
  expect(woken).toEqual(['kept']);
});
