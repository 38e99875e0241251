// Nodes and pods are objects here, with no kubelet behind them, so each state can be set exactly.
import { beforeAll, describe, expect, test, vi } from 'vitest';
import { sharedLab } from '../../../lab/testing.ts';
import { sleep } from '../../../shared/clock.ts';
import {
  DEPLOYMENTS,
  DISRUPTION_BUDGETS,
  LEASES,
  NAMESPACES,
  NODES,
  PODS,
} from '../../../shared/kube/kinds.ts';
import { conditionOf, isTrue } from '../../../shared/resources/conditions.ts';
import { CONFIGS } from '../../../shared/resources/config.ts';
import { NETWORKS } from '../../../shared/resources/foreign.ts';
import { IPPOOLS } from '../../../shared/resources/ippool.ts';
import { ANNOTATION, GROUP, LABEL, LEADER_LEASE } from '../../../shared/resources/names.ts';
import {
  patchStatus,
  Scene,
  startCluster,
  startController,
  SYSTEM,
  until,
  untilGone,
} from './rig.ts';

const lab = sharedLab();
let api, client, controller;

const flags = ['--no-leader-election'];
const FOREIGN = ['example.com/hold'];
/** Well past the time that the controller takes to act on a node. */
const QUIET_MS = 3_000;

beforeAll(async () => {
  api = await startCluster(lab);
  client = api.client;
  controller = await startController(lab, api, { flags });
});

const system = (name) => ({ namespace: SYSTEM, name });
const readiness = (ready) => ({
  conditions: [{ type: 'Ready', status: ready ? 'True' : 'Unknown' }],
});
const setNode = (name, ready) => patchStatus(client, NODES, { name }, readiness(ready));
const exists = async (pod) => (await client.get(PODS, pod.metadata)) !== undefined;
const untilOwner = (scene, pod) =>
  scene.untilPool('has its owner', (pool) => pool.status.agentPodRef?.name === pod.metadata.name);

/** A pool whose network is carried by nodes of its own, so that tests can run side by side. */
async function poolOnNodes(count, annotations?) {
  const scene = await Scene.empty(api);
  const { namespace } = scene;
  await client.patch(NETWORKS, scene.ref('net'), {
    metadata: { labels: { [LABEL.clusterNetwork]: namespace } },
  });
  const nodes = Array.from({ length: count }, (_, n) => `${namespace}-n${n}`);
  for (const name of nodes) {
    const labels = { [`${GROUP}/${namespace}`]: 'true' };
    await client.create(NODES, { metadata: { name, labels }, status: readiness(true) });
  }
  await scene.addPool();
  if (annotations) await client.patch(IPPOOLS, scene.ref('pool'), { metadata: { annotations } });
  const selectsNodes = (deployment) => deployment.spec.template.spec.affinity;
  const { template } = (await scene.deployment(selectsNodes)).spec;

  /** What the ReplicaSet and the kubelet would do. */
  async function addAgent(nodeName, { metadata = {}, spec = {}, status = readiness(true) } = {}) {
    const generateName = `${scene.deploymentName}-5d8f7c9b4-`;
    const labels = { ...template.metadata.labels, 'pod-template-hash': '5d8f7c9b4' };
    const pod = await client.create(PODS, {
      metadata: { namespace: SYSTEM, generateName, labels, ...metadata },
      spec: { ...template.spec, nodeName, terminationGracePeriodSeconds: 600, ...spec },
    });
    await patchStatus(client, PODS, pod.metadata, status);
    return pod;
  }
  return { scene, nodes, template, addAgent };
}

const untilTerminating = (pod) =>
  until(client, PODS, pod.metadata, 'is terminating', (it) => it.metadata.deletionTimestamp);
const finishStopping = (pod) => client.delete(PODS, pod.metadata, { gracePeriodSeconds: 0 });

describe.concurrent('the Deployment', () => {
  test('runs two locked-down agents on the nodes that carry the network', async () => {
    const { scene, template } = await poolOnNodes(3);
    const { spec } = await scene.deployment();
    expect(spec.replicas).toBe(2);
    expect(JSON.parse(template.metadata.annotations[ANNOTATION.podNetworks])).toEqual([
      { namespace: scene.namespace, name: 'net', interface: 'eth1' },
    ]);
    expect(JSON.stringify(template.spec.affinity.nodeAffinity)).toContain(
      `${GROUP}/${scene.namespace}`,
    );
    expect(template.spec.containers[0].securityContext).toMatchObject({
      readOnlyRootFilesystem: true,
      capabilities: { drop: ['ALL'], add: ['NET_ADMIN', 'NET_RAW', 'NET_BIND_SERVICE'] },
    });
  });

  test('has one replica on one node, and its budget gives way when that is cordoned', async () => {
    const { scene, nodes } = await poolOnNodes(1);
    const { spec } = await scene.deployment((it) => it.spec.replicas === 1);
    expect(spec.strategy.rollingUpdate).toEqual({ maxSurge: 1, maxUnavailable: 0 });
    const untilBudget = (value) =>
      until(
        client,
        DISRUPTION_BUDGETS,
        system(scene.deploymentName),
        `allows ${value}`,
        (it) => it.spec.maxUnavailable === value,
      );
    expect((await untilBudget(1)).spec.unhealthyPodEvictionPolicy).toBe('AlwaysAllow');
    await client.patch(NODES, { name: nodes[0] }, { spec: { unschedulable: true } });
    await untilBudget('100%');
  });

  test('is put back when it is edited, scaled, stripped of its labels or deleted', async () => {
    const { scene } = await poolOnNodes(2);
    const original = await scene.deployment((it) => it.spec.replicas === 2);
    const ref = system(scene.deploymentName);
    for (const spoil of [
      () =>
        client.patch(DEPLOYMENTS, ref, {
          spec: { template: { spec: { nodeSelector: { a: 'b' } } } },
        }),
      () => api.kubectl(['scale', `-n=${SYSTEM}`, `deployment/${ref.name}`, '--replicas=0']),
      () => client.patch(DEPLOYMENTS, ref, { metadata: { labels: null } }),
      () => client.delete(DEPLOYMENTS, ref),
    ]) {
      await spoil();
      const present = async () => {
        const { spec, metadata } = await scene.deployment();
        return { spec, labels: metadata.labels };
      };
      const wanted = { spec: original.spec, labels: original.metadata.labels };
      await vi.waitFor(async () => expect(await present()).toEqual(wanted), 30_000);
    }
    await client.delete(DISRUPTION_BUDGETS, ref);
    await until(client, DISRUPTION_BUDGETS, ref, 'is back', () => true);
  });
});

describe.concurrent('agent pods', () => {
  test.for([
    ['NodeNotReady', (node) => setNode(node, false)],
    ['NodeDeleted', (name) => client.delete(NODES, { name })],
  ])('are removed on %s, finalizer and all, and other pods are not', async ([reason, lose]) => {
    const { scene, nodes, addAgent } = await poolOnNodes(2);
    const owner = await addAgent(nodes[0], { metadata: { finalizers: FOREIGN } });
    await untilOwner(scene, owner);
    const standby = await addAgent(nodes[1]);
    const bystander = await addAgent(nodes[0], {
      metadata: { labels: {} },
      spec: { serviceAccountName: 'default' },
    });
    const elsewhere = await addAgent(nodes[0], { metadata: { namespace: scene.namespace } });

    await lose(nodes[0]);
    await untilGone(client, PODS, owner.metadata);
    await untilOwner(scene, standby);
    await scene.untilEvent(reason, owner.metadata.name);
    await scene.untilEvent('OwnerChanged', standby.metadata.name);
    for (const pod of [standby, bystander, elsewhere]) {
      expect((await client.get(PODS, pod.metadata)).metadata.deletionTimestamp).toBeUndefined();
    }
    expect(await controller.metrics()).toMatch(
      new RegExp(`evictions_total{reason="${String(reason)}"} 1\\n`),
    );
  });

  test('stay when every node turns unready, until one can take them', async () => {
    const { nodes, addAgent } = await poolOnNodes(3);
    const pods = [await addAgent(nodes[0]), await addAgent(nodes[1])];
    await Promise.all(nodes.map((node) => setNode(node, false)));
    await sleep(QUIET_MS);
    expect(await Promise.all(pods.map(exists))).toEqual([true, true]);
    await setNode(nodes[2], true);
    for (const pod of pods) await untilGone(client, PODS, pod.metadata);
  });

  test('stay when the only Ready node has stopped its heartbeat too', async () => {
    const { nodes, addAgent } = await poolOnNodes(2);
    const pod = await addAgent(nodes[0]);
    const renewedAt = (time) => ({
      spec: { renewTime: new Date(time).toISOString().replace('Z', '000Z') },
    });
    const metadata = { namespace: 'kube-node-lease', name: nodes[1] };
    await client.create(LEASES, { metadata, ...renewedAt(Date.now() - 40_000) });
    await setNode(nodes[0], false);
    await sleep(QUIET_MS);
    expect(await exists(pod)).toBe(true);
    await client.patch(LEASES, metadata, renewedAt(Date.now()));
    await untilGone(client, PODS, pod.metadata);
  });

  test('that fail again and again are deleted at a falling rate', async () => {
    const { scene, nodes, addAgent } = await poolOnNodes(2);
    const started = performance.now();
    for (let n = 0; n < 4; n++) {
      const pod = await addAgent(nodes[0], { status: { phase: 'Failed', reason: 'OutOfmemory' } });
      await untilGone(client, PODS, pod.metadata);
    }
    expect(performance.now() - started).toBeGreaterThan(1_000 + 2_000 + 4_000);
    await scene.untilEvent('PodFailed', 'OutOfmemory');
  });

  test('get their labels back', async () => {
    const { nodes, addAgent } = await poolOnNodes(2);
    const { metadata } = await addAgent(nodes[0]);
    await client.patch(PODS, metadata, { metadata: { labels: null } });
    const pod = await until(client, PODS, metadata, 'has labels', (it) => it.metadata.labels);
    expect(pod.metadata.labels).toEqual(metadata.labels);
  });

  test('pass the owner’s name only to a healthy replica', async () => {
    const { scene, nodes, addAgent } = await poolOnNodes(2);
    const first = await addAgent(nodes[0]);
    await untilOwner(scene, first);
    const second = await addAgent(nodes[1], { status: readiness(false) });
    await patchStatus(client, PODS, first.metadata, readiness(false));
    const pool = await scene.untilPool('has no agent', (it) => !isTrue(it, 'AgentReady'));
    expect(pool.status.agentPodRef.name).toBe(first.metadata.name);
    await patchStatus(client, PODS, second.metadata, readiness(true));
    expect(isTrue(await untilOwner(scene, second), 'AgentReady')).toBe(true);
  });

  test('that share a node are parted when a second is ready, and the owner stays', async () => {
    const { scene, nodes, addAgent } = await poolOnNodes(2);
    await setNode(nodes[1], false);
    const owner = await addAgent(nodes[0]);
    await untilOwner(scene, owner);
    const standby = await addAgent(nodes[0]);
    await setNode(nodes[1], true);
    await untilTerminating(standby);
    expect((await client.get(PODS, owner.metadata)).metadata.deletionTimestamp).toBeUndefined();
  });

  test('leave a node that no longer carries the network, before the Deployment shrinks', async () => {
    const { scene, nodes, addAgent } = await poolOnNodes(2);
    const pod = await addAgent(nodes[0]);
    await untilOwner(scene, pod);
    await client.patch(NODES, { name: nodes[0] }, { metadata: { labels: null } });
    await addAgent(nodes[1]);
    await untilTerminating(pod);
    await scene.deployment((it) => it.spec.replicas === 1);
  });
});

describe.concurrent('a pool that is deleted', () => {
  const untilWaiting = (scene, text) =>
    scene.untilPool(`waits for ${text}`, (pool) =>
      conditionOf(pool, 'Stopped').message?.includes(text),
    );

  test('serves its holders, then waits for its pod, with labels and network gone', async () => {
    const { scene, nodes, addAgent } = await poolOnNodes(2);
    const pod = await addAgent(nodes[0]);
    await scene.allocate('holder', 1);
    await client.delete(IPPOOLS, scene.ref('pool'));
    expect(isTrue(await untilWaiting(scene, 'holder'), 'CacheReady')).toBe(true);
    await scene.addConfig('late', scene.entry(2));
    await scene.faultOf('late', 'PoolDeleting');

    await scene.remove(NETWORKS, 'net');
    await client.patch(DEPLOYMENTS, system(scene.deploymentName), { metadata: { labels: null } });
    await scene.remove(CONFIGS, 'holder');
    await untilTerminating(pod);
    await client.patch(PODS, pod.metadata, { metadata: { labels: null } });
    for (const kind of [DEPLOYMENTS, DISRUPTION_BUDGETS])
      await untilGone(client, kind, system(scene.deploymentName));
    await sleep(QUIET_MS);
    expect(isTrue(await untilWaiting(scene, pod.metadata.name), 'CacheReady')).toBe(false);

    await finishStopping(pod);
    await untilGone(client, IPPOOLS, scene.ref('pool'));
    await scene.faultOf('late', 'NoPool');
  });

  test('with its namespace does not wait for holders elsewhere', async () => {
    const { scene } = await poolOnNodes(2);
    const other = await Scene.empty(api);
    await other.addConfig('guest', scene.entry(1));
    await other.addressOf('guest');
    await client.delete(IPPOOLS, scene.ref('pool'));
    await untilWaiting(scene, 'guest');
    await client.delete(NAMESPACES, { name: scene.namespace });
    await untilGone(client, IPPOOLS, scene.ref('pool'));
    await other.faultOf('guest', 'NoPool');
    await until(
      client,
      NETWORKS,
      scene.ref('net'),
      'is unlabelled',
      (it) => !it.metadata.labels[LABEL.poolName],
    );
  });
});

test('a controller that starts with a new image removes stuck pods, and rolls all but held pools', async () => {
  const hold = { [ANNOTATION.holdAgentUpgrade]: '' };
  const [plain, held, heldOnGo] = [
    await poolOnNodes(2),
    await poolOnNodes(2, hold),
    await poolOnNodes(2, hold),
  ];
  const address = await plain.scene.allocate('a', 1);
  await controller.process.stop();

  const stuck = await plain.addAgent(plain.nodes[0], { metadata: { finalizers: FOREIGN } });
  await client.delete(PODS, stuck.metadata, { gracePeriodSeconds: 1 });
  await client.delete(DEPLOYMENTS, system(heldOnGo.scene.deploymentName));
  const name = `${heldOnGo.scene.namespace}-pool-agent`;
  const goPod = await heldOnGo.addAgent(heldOnGo.nodes[0], {
    metadata: { name, generateName: undefined, labels: {} },
  });
  controller = await startController(lab, api, {
    flags: [...flags, '--image=agent:2', '--no-dhcp'],
  });

  const container = (deployment) => deployment.spec.template.spec.containers[0];
  const isNew = (deployment) => container(deployment).args.includes('--dry-run');
  expect(container(await plain.scene.deployment(isNew)).image).toBe('agent:2');
  expect(container(await held.scene.deployment(isNew)).image).toBe('agent:1');
  expect(await plain.scene.addressOf('a')).toBe(address);
  await untilGone(client, PODS, stuck.metadata);
  await plain.scene.untilEvent('StuckTerminating', stuck.metadata.name);

  await untilOwner(heldOnGo.scene, goPod);
  expect(await client.get(DEPLOYMENTS, system(heldOnGo.scene.deploymentName))).toBeUndefined();
  await client.patch(IPPOOLS, heldOnGo.scene.ref('pool'), { metadata: { annotations: null } });
  await heldOnGo.scene.deployment();
  expect((await client.get(PODS, goPod.metadata)).metadata.deletionTimestamp).toBeUndefined();
  const ours = await heldOnGo.addAgent(heldOnGo.nodes[1]);
  await untilTerminating(goPod);
  await untilOwner(heldOnGo.scene, ours);
  expect(controller.process.output).not.toMatch(/forbidden|"level":"error"/);
});

test('a controller that must wait out a dead leader’s Lease moves agents off lost nodes meanwhile', async () => {
  const { scene, nodes, addAgent } = await poolOnNodes(2);
  const lost = await addAgent(nodes[0]);
  await controller.process.stop();
  const failed = await addAgent(nodes[1], { status: { phase: 'Failed' } });
  await scene.addConfig('waits', scene.entry(1));
  await setNode(nodes[0], false);
  const spec = {
    holderIdentity: 'dead',
    leaseDurationSeconds: 3_600,
    renewTime: '2020-01-01T00:00:00.000000Z',
  };
  await client.create(LEASES, { metadata: LEADER_LEASE, spec });

  controller = await startController(lab, api);
  await untilGone(client, PODS, lost.metadata);
  await scene.untilEvent('NodeNotReady', lost.metadata.name);
  expect([await controller.leads(), await exists(failed)]).toEqual([false, true]);
  expect(await scene.ledger()).toEqual({});

  await client.patch(LEASES, LEADER_LEASE, { spec: { holderIdentity: '' } });
  await scene.addressOf('waits');
  await untilGone(client, PODS, failed.metadata);
});
