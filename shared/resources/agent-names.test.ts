import { expect, test } from 'vitest';
import { agentGroupOf, agentLabelsOf, deploymentNameOf, goPodOf } from './agent-names.ts';

const pool = { namespace: 'a-b', name: 'c' };
const namesake = { namespace: 'a', name: 'b-c' };
const pod = (name, labels = {}, serviceAccountName = 'agent') => ({
  metadata: { name, labels },
  spec: { serviceAccountName },
});

test('pools whose Go pods would collide get different Deployments', () => {
  expect(deploymentNameOf(pool)).not.toBe(deploymentNameOf(namesake));
});

test('a name never changes between releases, or running agents would be orphaned', () => {
  expect(deploymentNameOf({ namespace: 'default', name: 'net-48' })).toBe(
    'default-net-48-c5366e1c-agent',
  );
});

test('the longest pool name gives valid names and labels that lead back to it', () => {
  const long = { namespace: 'n'.repeat(28), name: `.${'x.'.repeat(126)}`.replace(/^./, 'x') };
  const labels = agentLabelsOf(long);
  expect(deploymentNameOf(long)).toMatch(/^[a-z][a-z0-9-]{0,43}[a-z]$/);
  expect(Math.max(...Object.values(labels).map((value) => value.length))).toBe(63);
  expect(agentGroupOf(pod('any', labels), 'agent')).toBe(deploymentNameOf(long));
});

test('without labels, a pod is an agent only by both its name and its service account', () => {
  const name = `${deploymentNameOf(pool)}-5d8f7c9b4-x2x2x`;
  expect(agentGroupOf(pod(name), 'agent')).toBe(deploymentNameOf(pool));
  expect(agentGroupOf(pod(name, {}, 'default'), 'agent')).toBeUndefined();
  expect(agentGroupOf(pod('debug-shell'), 'agent')).toBeUndefined();
});

test('a Go pod belongs to the pool that its labels name', () => {
  const goPod = pod('a-b-c-agent', agentLabelsOf(pool));
  expect([goPodOf(pool, () => goPod), goPodOf(namesake, () => goPod)]).toEqual([goPod, undefined]);
});

test("a stranger's pod with a Go pod's name is no agent", () => {
  const isAgent = (account, agentsAccount) =>
    goPodOf(pool, () => pod('a-b-c-agent', {}, account), agentsAccount) !== undefined;
  expect(isAgent('agent', 'agent')).toBe(true);
  expect([isAgent('backup', 'agent'), isAgent('default', 'default')]).toEqual([false, false]);
});
