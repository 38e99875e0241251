// Whatever the first release stored opens whole, and whatever was written against it keeps working.
// capture.ts made the fixtures. If a test here fails, mend the product and leave them as they are.
import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { beforeAll, describe, expect, it } from 'vitest';
import { argv, CHECKOUT, claimPort, startApiServer, waitUntil } from '../../lab/index.ts';
import { sharedLab, testLab } from '../../lab/testing.ts';
import { NAMESPACES } from '../../shared/kube/kinds.ts';
import { isTrue } from '../../shared/resources/conditions.ts';
import { CONFIGS } from '../../shared/resources/config.ts';
import { flagsOf, observeAgent, observeController, renderChart } from './observe.ts';
import { startController } from './observe.ts';
import { addressesIn, restore } from './restore.ts';

const path = (name) => join(CHECKOUT, 'test/release/fixtures', name);
const text = (name) => readFileSync(path(name), 'utf8');
const objects = JSON.parse(text('objects.json'));
const workloads = JSON.parse(text('workloads.json'));
const released = JSON.parse(text('interfaces.json'));

const missing = (then, now) => then.filter((each) => !now.includes(each));
const ofKind = (all, kind) => all.filter((object) => object.kind === kind);
const ledgersOf = (all) =>
  ofKind(all, 'IPPool').map(({ metadata, status }) => ({
    name: metadata.name,
    allocated: status.ipv4.allocated,
    hostnames: status.ipv4.hostnames,
  }));

const lab = sharedLab();
let api;

const list = async (kinds, ...namespaces) => {
  const { items } = JSON.parse(await api.kubectl(argv`get ${kinds} --all-namespaces -o json`));
  return items.filter(({ metadata }) => namespaces.includes(metadata.namespace));
};

/** The scene again in other namespaces, as a backup brings it back: with no status and no owner. */
const restored = JSON.parse(
  text('objects.json').replaceAll('blue', 'green').replaceAll('br-', 'g-'),
);
const backup = restored.map(({ status: _status, metadata, ...rest }) => ({
  ...rest,
  metadata: { ...metadata, ownerReferences: undefined },
}));

beforeAll(async () => {
  api = await startApiServer(lab);
  for (const name of ['harvester-system', 'blue', 'blue-guests', 'green', 'green-guests']) {
    await api.client.create(NAMESPACES, { metadata: { name } });
  }
  await restore(api, [...objects, ...workloads, ...backup]);
});

it("today's CRDs keep every field of its pools and configs", async () => {
  const contents = (all) => all.map(({ spec, status }) => ({ spec, status }));
  const stored = await list('net-attach-def,virtualmachines,ippl,vmnetcfgs', 'blue', 'blue-guests');
  expect(contents(stored)).toMatchObject(contents(objects));
});

describe("today's controller, started as that release's chart starts one", () => {
  let controller, uids;
  const uidsOfWorkloads = async () =>
    (await list('deployments,poddisruptionbudgets', 'harvester-system')).map(
      ({ metadata }) => metadata.uid,
    );
  const allocated = (namespace, name) =>
    waitUntil(`${namespace}/${name} has its address`, async () => {
      const config = await api.client.get(CONFIGS, { namespace, name });
      return isTrue(config, 'Allocated') && config.status.networkConfigs[0].allocatedIPAddress;
    });

  beforeAll(async () => {
    uids = await uidsOfWorkloads();
    controller = await startController(lab, api, CHECKOUT, released.container);
    // It has been through every object once the backup's have their statuses and nothing changes.
    for (const name of ['web', 'pinned']) await allocated('green', name);
    await allocated('green-guests', 'annotated');
    const state = () => api.kubectl(argv`get ippl,vmnetcfgs,deployments -A -o json`);
    await waitUntil('nothing changes', async () => (await state()) === (await state()));
  });

  it('renumbers nobody', async () => {
    const now = await list('ippl,vmnetcfgs', 'blue', 'blue-guests');
    expect(addressesIn(now)).toEqual(addressesIn(objects));
    expect(ledgersOf(now)).toEqual(ledgersOf(objects));
    const releases = (all) => ofKind(all, 'IPPool').map(({ status }) => status.ipv4.released ?? []);
    expect(releases(now)).toMatchObject(releases(objects));
  });

  it("keeps the agents' Deployments and budgets", async () => {
    expect(missing(uids, await uidsOfWorkloads())).toEqual([]);
    expect(controller.child.output).not.toContain('field is immutable');
  });

  it('has its metrics, routes and plugin output', async () => {
    const { ipam, cache, ...names } = await observeController(api, CHECKOUT, controller.url);
    expect(ipam).toEqual(released.controller.ipam);
    expect(cache).toEqual(released.controller.cache);
    for (const [key, now] of Object.entries(names)) {
      expect(missing(released.controller[key], now), key).toEqual([]);
    }
  });

  it('gives back every address from a backup that has only the annotations', async () => {
    await api.kubectl(argv`patch -n green ippl paused --type merge -p {"spec":{"paused":false}}`);
    await allocated('green', 'printer');
    expect(addressesIn(await list('vmnetcfgs', 'green', 'green-guests'))).toEqual(
      addressesIn(restored),
    );
  });

  it('gives a paused config its old address when it resumes', async () => {
    await api.client.patch(
      CONFIGS,
      { namespace: 'blue', name: 'resting' },
      { spec: { paused: false } },
    );
    expect(await allocated('blue', 'resting')).toBe('192.168.48.102');
  });
});

describe.concurrent("today's agent", () => {
  const macs = Object.keys(released.agent.acks);

  it("serves that release's snapshot alike, started as its Deployment starts one", async (context) => {
    const own = testLab(context);
    const args = ofKind(workloads, 'Deployment')
      .map(({ spec }) => spec.template.spec.containers[0].args)
      .find((each) => each.includes('blue/net-48'));
    const state = dirname(own.file('snapshot.json', text('snapshot.json')));
    const away = api.writeKubeconfig({ token: 'none' }, `https://127.0.0.1:${claimPort()}`);
    const flags = argv`${args} --state-dir ${state} --kubeconfig ${away}`;

    const { acks, leases, ...names } = await observeAgent(own, CHECKOUT, flags, macs);
    expect(acks).toEqual(released.agent.acks);
    expect(leases).toEqual(released.agent.leases);
    for (const [key, now] of Object.entries(names)) {
      expect(missing(released.agent[key], now), key).toEqual([]);
    }
  });

  it("serves that release's pool file alike", async (context) => {
    const flags = ['--pool-file', path('pool.yaml')];
    const { acks } = await observeAgent(testLab(context), CHECKOUT, flags, macs);
    expect(acks).toEqual(released.agent.acks);
  });
});

it('every flag and environment variable is still there', async () => {
  expect(missing(released.flags, await flagsOf(CHECKOUT))).toEqual([]);
});

it("today's chart takes that release's values, and starts the controller alike", async () => {
  const chart = await renderChart(CHECKOUT, '--values', path('values.yaml'), '--is-upgrade');
  const [{ args, env }] = ofKind(chart, 'Deployment')[0].spec.template.spec.containers;
  const withoutTag = (word) => word.replace(/:[\d.]+$/, '');
  expect(missing(released.container.args.map(withoutTag), args.map(withoutTag))).toEqual([]);
  expect(env).toEqual(expect.arrayContaining(released.container.env));
});
