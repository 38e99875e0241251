// The API side of replacing the Go add-on. test/nodes/takeover.test.ts does it all on real nodes.
import { beforeAll, expect, it } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { attempt, claimPort, CONTROLLER, startApiServer, waitUntil } from '../../lab/index.ts';
import { argv } from '../../lab/system/argv.ts';
import { sharedLab } from '../../lab/testing.ts';
import { CRDS, DEPLOYMENTS, resource } from '../../shared/kube/kinds.ts';
import { IPPOOLS } from '../../shared/resources/ippool.ts';
import { installGoAddon } from '../go-addon/install.ts';
import * as go from '../go-addon/state.ts';

const lab = sharedLab();
const release = argv`${go.RELEASE} chart --namespace ${go.NAMESPACE}`;
let api, hook;

/** Valid to the Go controller's CRD and webhook, though not all of it means anything. */
const odd = {
  metadata: { namespace: 'default', name: 'odd' },
  spec: {
    networkName: 'odd',
    ipv4Config: {
      cidr: '192.168.30.1/24',
      serverIP: '192.168.30.2',
      pool: { start: '192.168.30.9', end: '192.168.30.9', exclude: ['10.0.0.1', 'none'] },
      dns: ['dns.example'],
      ntp: [''],
      domainName: 'not a domain',
      leaseTime: -1,
    },
  },
};

const startController = () =>
  lab.spawn(argv`
    ${process.execPath} ${CONTROLLER} --kubeconfig ${api.kubeconfig} --namespace ${go.NAMESPACE}
    --no-agent --http-port ${claimPort()}`);

const prepare = (kubeconfig) =>
  attempt([process.execPath, CONTROLLER, ...hook.args], { env: { KUBECONFIG: kubeconfig } });

const label = () =>
  api.client.patch(IPPOOLS, go.pool.metadata, { metadata: { labels: { a: 'b' } } });

beforeAll(async () => {
  api = await startApiServer(lab, { crds: ['network', 'vm'] });
  await installGoAddon(api);
  await api.client.create(IPPOOLS, odd);

  // With no kubelet to run the hook, its command runs here under its service account.
  const rendered = await api.helm(
    argv`template ${release} --show-only templates/prepare-cluster.yaml`,
  );
  const objects = parseAllDocuments(rendered).map((document) => document.toJS());
  const pod = objects.find(({ kind }) => kind === 'Job').spec.template.spec;
  await api.apply(
    go.lease(),
    ...go.webhookConfigurations,
    ...objects.filter(({ kind }) => kind !== 'Job'),
  );
  const kubeconfig = await api.serviceAccountKubeconfig(go.NAMESPACE, pod.serviceAccountName);
  hook = { args: pod.containers[0].args, kubeconfig };
});

it("the controller says at start-up that the Go controller's CRDs are too old", async () => {
  const controller = startController();
  await controller.waitForOutput(/ippools\S* is too old: .*spec.ipv4Config.mtu.*prepare-cluster/);
  await controller.kill();
});

it('prepare-cluster says in one line that it lacks a right', async () => {
  const { code, stderr } = await prepare(await api.userKubeconfig('nobody'));
  expect([code, stderr]).toEqual([1, expect.stringMatching(/^.*"nobody" cannot patch.*\n$/)]);
});

it('the hook removes the webhook that would refuse every write, and can run twice', async () => {
  await expect(label()).rejects.toThrow('failed calling webhook');
  expect(await prepare(hook.kubeconfig)).toMatchObject({ code: 0, stderr: '' });
  expect(await prepare(hook.kubeconfig)).toMatchObject({ code: 0, stderr: '' });
  await waitUntil('the pool can be written', label);
  expect(await api.kubectl(argv`get mutatingwebhookconfigurations --output=name`)).toBe('');
});

it('stored pools then take new fields and a wider range, and keep their ledger', async () => {
  const ipv4Config = { mtu: 1400, pool: { end: '192.168.48.250', exclude: null } };
  const edit = () => api.client.patch(IPPOOLS, go.pool.metadata, { spec: { ipv4Config } });
  const edited = await waitUntil('the new schema is in force', edit);
  expect(edited.spec.ipv4Config).toMatchObject({ mtu: 1400, pool: { end: '192.168.48.250' } });
  expect(edited.status).toEqual(go.pool.status);

  const paused = await api.client.patch(IPPOOLS, odd.metadata, { spec: { paused: true } });
  expect(paused.spec).toEqual({ ...odd.spec, paused: true });
});

it('--reuse-values is refused, and the flag to use is named', async () => {
  await expect(api.helm(argv`upgrade ${release} --no-hooks --reuse-values`)).rejects.toThrow(
    'use --reset-then-reuse-values',
  );
});

it.each(['false', 'true'])(
  'helm upgrades the release in place and rolls it back, with --server-side=%s',
  async (serverSide) => {
    const account = { namespace: go.NAMESPACE, name: `${go.RELEASE}-agent` };
    const goAgent = await api.serviceAccountKubeconfig(account.namespace, account.name);
    const uidOfAccount = async () =>
      (await api.client.get(resource('v1', 'ServiceAccount'), account)).metadata.uid;
    const containers = async () =>
      (await api.client.list(DEPLOYMENTS)).map(({ spec }) =>
        spec.template.spec.containers.map(({ name }) => name),
      );
    const uid = await uidOfAccount();

    await api.helm(
      argv`upgrade ${release} --no-hooks --reset-then-reuse-values --server-side=${serverSide}`,
    );
    expect(await containers()).toEqual([['controller']]);
    expect(await uidOfAccount()).toBe(uid);
    expect(await api.kubectl(argv`--kubeconfig ${goAgent} auth can-i watch ippools -A`)).toBe(
      'yes\n',
    );

    await api.helm(
      argv`rollback ${go.RELEASE} 1 --namespace ${go.NAMESPACE} --server-side=${serverSide}`,
    );
    expect(await containers()).toEqual([[go.RELEASE], [go.RELEASE]]);
  },
);

it('the hook installs a CRD that is missing', async () => {
  const name = 'virtualmachinenetworkconfigs.network.harvesterhci.io';
  for (const { name: config } of go.VMS) {
    await api.kubectl(
      argv`patch vmnetcfg ${config} --type merge -p {"metadata":{"finalizers":null}}`,
    );
  }
  await api.kubectl(['delete', 'crd', name]);
  expect(await prepare(hook.kubeconfig)).toMatchObject({ code: 0, stderr: '' });
  expect(await api.client.get(CRDS, { name })).toBeDefined();
});
