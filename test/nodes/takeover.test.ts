// docs/upgrade.md, step by step, on real nodes and with a guest that asks throughout.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { CHECKOUT, run, waitUntil } from '../../lab/index.ts';
import { startProber } from '../../lab/network/prober.ts';
import { isReady, startCluster } from '../../lab/nodes/cluster.ts';
import {
  AGENT_REPOSITORY,
  BASE_IMAGE,
  CONTROLLER_REPOSITORY,
  IMAGE_TAG,
} from '../../lab/nodes/images.ts';
import { vmManifest } from '../../lab/objects.ts';
import { argv } from '../../lab/system/argv.ts';
import { testLab } from '../../lab/testing.ts';
import { LEASES, PODS } from '../../shared/kube/kinds.ts';
import { conditionOf, isTrue } from '../../shared/resources/conditions.ts';
import { CONFIGS } from '../../shared/resources/config.ts';
import { IPPOOLS } from '../../shared/resources/ippool.ts';
import { installGoAddon } from '../go-addon/install.ts';
import * as go from '../go-addon/state.ts';

const AGENTS = {
  namespace: go.NAMESPACE,
  labelSelector: 'network.harvesterhci.io/vm-dhcp-controller=agent',
};
const PATIENT = { timeoutMs: 180_000, intervalMs: 250 };

it('replaces the Go add-on with no VM renumbered and no exchange lost', async () => {
  const lab = testLab();
  const cluster = await startCluster(lab);
  const { api } = cluster;
  const { client } = api;
  const vlan = await cluster.addNetwork('net-48');
  await cluster.carry('net-48', cluster.nodes);

  const [repository, tag] = BASE_IMAGE.split(':');
  await installGoAddon(api, '--set', `image.repository=${repository},image.tag=${tag}`);
  await api.apply(
    ...go.agentPod(`${AGENT_REPOSITORY}:${IMAGE_TAG}`),
    go.lease(),
    ...go.webhookConfigurations,
  );
  const [web, db] = go.VMS;
  const booting = await startProber(lab, { vlan, mac: web.mac });
  const renew = { address: db.address, server: go.pool.spec.ipv4Config.serverIP };
  const renewing = await startProber(lab, { vlan, mac: db.mac.toLowerCase(), renew, perSecond: 2 });
  await Promise.all([booting.answered(PATIENT), renewing.answered(PATIENT)]);
  const started = Date.now();
  const podsBefore = (await client.pages(PODS, AGENTS).next()).value;

  const images = [
    `image.repository=${CONTROLLER_REPOSITORY},image.tag=${IMAGE_TAG}`,
    `agent.image.repository=${AGENT_REPOSITORY},agent.image.tag=${IMAGE_TAG}`,
  ];
  await api.helm(argv`
    upgrade ${go.RELEASE} ${join(CHECKOUT, 'chart')} --namespace ${go.NAMESPACE}
    --reset-then-reuse-values --set ${images.join(',')} --wait`);
  // The pool's history can be replayed only from after its CRD changed.
  const upgraded = (await client.pages(IPPOOLS).next()).value;
  await waitUntil(
    'two of our agents have replaced the Go pod',
    async () => {
      const pods = await client.list(PODS, AGENTS);
      const names = pods.map(({ metadata }) => metadata.name);
      return !names.includes(go.GO_AGENT_POD) && pods.filter(isReady).length === 2;
    },
    PATIENT,
  );
  await renewing.answered({ address: db.address, ...PATIENT });

  expect(await booting.tally(started)).toMatchObject({
    lost: 0,
    naks: 0,
    addresses: [web.address],
  });
  expect(await renewing.tally(started)).toMatchObject({ naks: 0, addresses: [db.address] });

  const podEvents = await replay(client, PODS, {
    ...AGENTS,
    resourceVersion: podsBefore.resourceVersion,
  });
  const isGo = ({ metadata }) => metadata.name === go.GO_AGENT_POD;
  const oursReady = podEvents.findIndex((pod) => !isGo(pod) && isReady(pod));
  expect(oursReady).not.toBe(-1);
  expect(podEvents.findIndex((pod) => isGo(pod) && pod.metadata.deletionTimestamp)).toBeGreaterThan(
    oursReady,
  );

  const poolEvents = await replay(client, IPPOOLS, {
    resourceVersion: upgraded.resourceVersion,
  });
  for (const pool of [...upgraded.items, ...poolEvents]) {
    expect(isTrue(pool, 'CacheReady')).toBe(true);
    expect(pool.status.ipv4.allocated).toEqual(go.pool.status.ipv4.allocated);
  }
  const lease = await client.get(LEASES, go.lease().metadata);
  expect(Date.parse(lease.spec.acquireTime) - started).toBeGreaterThanOrEqual(45_000);

  const config = (name) => client.get(CONFIGS, { namespace: 'default', name });
  for (const { name, address } of go.VMS) {
    expect((await config(name)).status.networkConfigs).toMatchObject([
      { allocatedIPAddress: address },
    ]);
  }
  expect(conditionOf(await config('late-pin'), 'InSynced').reason).toBe('PinIgnored');

  // The new release is whole: it allocates, admission answers, and the new fields are kept.
  await api.apply(vmManifest('new', 'net-48', '02:00:00:00:00:09'));
  await waitUntil('a new VM has an address', async () => isTrue(await config('new'), 'Allocated'));
  await expect(client.delete(IPPOOLS, go.pool.metadata)).rejects.toThrow('is in use by');
  const edit = { spec: { ipv4Config: { mtu: 1400 } } };
  expect(await client.patch(IPPOOLS, go.pool.metadata, edit)).toMatchObject(edit);

  const manual = readFileSync(join(CHECKOUT, 'docs/install.md'), 'utf8');
  const section = manual.split(/^## /m).find((text) => text.startsWith('Uninstall'));
  const script = section.match(/(?<=```sh\n)[^`]+/g).join('');
  await run(['bash', '-ec', script], { env: { KUBECONFIG: api.kubeconfig } });
  const kinds =
    'deployments,pods,services,secrets,clusterroles,crds,validatingwebhookconfigurations';
  const left = await api.kubectl(argv`get ${kinds} --all-namespaces --output=name`);
  expect(left.split('\n').filter((name) => /dhcp|harvester|net-48/.test(name))).toEqual([]);
});

/** Every version of every object since a resource version, in order. */
async function replay(client, kind, options) {
  const objects = [];
  await client.watch(kind, { ...options, timeoutSeconds: 1 }, ({ type, object }) => {
    if (type !== 'BOOKMARK') objects.push(object);
  });
  return objects;
}
