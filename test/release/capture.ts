// Runs the first release on scene.yaml, and stores what it writes in fixtures/. That is done once:
// a fixture is never edited to suit a later build.
// Usage: node --import tsx test/release/capture.ts
import { cp, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { argv, CHECKOUT, enterSandbox, installTools, Lab, TOOLS } from '../../lab/index.ts';
import { startApiServer, waitUntil } from '../../lab/index.ts';
import { buildReleasePrograms, RELEASE_TREE } from './history.ts';
import { flagsOf, observeAgent, observeController, renderChart } from './observe.ts';
import { startController } from './observe.ts';

await enterSandbox(async () => {
  await installTools(TOOLS.api);
  await buildReleasePrograms();
});

const here = (name: string) => join(CHECKOUT, 'test/release', name);
const fixture = (name: string) => here(`fixtures/${name}`);
const store = (name: string, value: unknown) =>
  writeFile(fixture(name), `${JSON.stringify(value, undefined, 2)}\n`);

const lab = new Lab();
const api = await startApiServer(lab, { crds: ['network', 'vm'] });
const list = async (kinds: string) =>
  JSON.parse(await api.kubectl(argv`get ${kinds} --all-namespaces --output json`)).items;
const wait = (config: string, condition: string) =>
  waitUntil(`${config} is ${condition}`, () =>
    api.kubectl(argv`wait -n blue vmnetcfg/${config} --for=condition=${condition} --timeout=5s`),
  );

await api.kubectl(argv`create --filename ${join(RELEASE_TREE, 'chart/crds')}`);
await api.kubectl(argv`wait crds --all --for=condition=Established`);
const chart = await renderChart(RELEASE_TREE, '--set', 'webhook.enabled=false');
const [{ args, env }] = chart.find(({ kind }) => kind === 'Deployment').spec.template.spec
  .containers;
await api.kubectl(argv`create --filename ${here('scene.yaml')}`);
const { url } = await startController(lab, api, RELEASE_TREE, { args, env });

// A history, so that addresses are not simply the lowest ones, and some have been released.
for (const config of ['early', 'resting', 'web', 'pinned']) await wait(config, 'Allocated');
await api.kubectl(argv`delete -n blue vmnetcfg early`);
await api.kubectl(argv`patch -n blue vmnetcfg resting --type merge -p {"spec":{"paused":true}}`);
await api.kubectl(argv`patch -n blue ippl paused --type merge -p {"spec":{"paused":true}}`);
await wait('resting', 'Disabled');
const versions = async () => JSON.stringify(await list('ippl,vmnetcfgs'));
await waitUntil('nothing changes', async () => (await versions()) === (await versions()));

const pool = await api.kubectl(argv`get -n blue ippl net-48 --output yaml`);
await writeFile(fixture('pool.yaml'), pool);
const macs = [...new Set(pool.match(/(?<=^ {6}[\d.]+: "?)([\da-f]{2}:){5}[\da-f]{2}/gim))];
const state = lab.directory();
const agentArgs = argv`--ippool-ref blue/net-48 --kubeconfig ${api.kubeconfig} --state-dir ${state}`;
const agent = await observeAgent(lab, RELEASE_TREE, agentArgs, macs);
await cp(join(state, 'snapshot.json'), fixture('snapshot.json'));

await cp(join(RELEASE_TREE, 'chart/values.yaml'), fixture('values.yaml'));
await store('objects.json', await list('net-attach-def,virtualmachines,ippl,vmnetcfgs'));
await store('workloads.json', await list('deployments,poddisruptionbudgets'));
await store('interfaces.json', {
  flags: await flagsOf(RELEASE_TREE),
  container: { args, env },
  controller: await observeController(api, RELEASE_TREE, url),
  agent,
});

await lab.close();
process.exit();
