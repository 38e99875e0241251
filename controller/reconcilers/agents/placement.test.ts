import { expect, test } from 'vitest';
import { placementOf } from './placement.ts';

const network = { metadata: { labels: { 'network.harvesterhci.io/clusternetwork': 'vlan' } } };
const labels = { 'network.harvesterhci.io/vlan': 'true' };
const node = (name, { ready = 'True', carries = true, ...spec } = {}) => ({
  metadata: { name, labels: carries ? labels : {} },
  spec,
  status: { conditions: [{ type: 'Ready', status: ready }] },
});
const tainted = (name, key, effect = 'NoSchedule') => node(name, { taints: [{ key, effect }] });
const names = (nodes) => nodes.map(({ metadata }) => metadata.name);

const nodes = [
  node('plain'),
  node('no-vlan', { carries: false }),
  node('down', { ready: 'Unknown' }),
  node('cordoned', { unschedulable: true }),
  tainted('full-disk', 'node.kubernetes.io/disk-pressure'),
  tainted('witness', 'node-role.kubernetes.io/etcd', 'NoExecute'),
  tainted('reluctant', 'example.com/busy', 'PreferNoSchedule'),
];

test('a node that is out of action still carries the network, but takes no agent', () => {
  const { carriers, takers } = placementOf(nodes, network);
  expect(names(carriers)).toEqual(['plain', 'down', 'cordoned', 'full-disk', 'reluctant']);
  expect(names(takers)).toEqual(['plain', 'reluctant']);
});

test('a toleration opens a tainted node', () => {
  const tolerations = [{ key: 'node-role.kubernetes.io/etcd', operator: 'Exists' }];
  expect(names(placementOf(nodes, network, tolerations).takers)).toContain('witness');
});
