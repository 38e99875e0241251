// Runs one build from outside, and notes what a user of it could have come to depend on. capture.ts
// does so for the first release, and the tests for today's build.
import { join } from 'node:path';
import { parseAllDocuments } from 'yaml';
import { argv, claimPort, createHost, createVlan, NODE24, run } from '../../lab/index.ts';
import type { ApiServer, Child, Lab } from '../../lab/index.ts';
import { RELEASE } from '../../lab/nodes/cluster.ts';
import { NAMESPACE } from '../../lab/served-network.ts';
import { createClient } from '../wire/rig/client.ts';
import type { Part } from '../wire/rig/packets.ts';

const program = (tree: string, name: string) => [NODE24, join(tree, 'dist', `${name}.cjs`)];

const COMMANDS = [
  'vm-dhcp-agent',
  'vm-dhcp-controller',
  'vm-dhcp-controller prepare-cluster',
  'kubectl-vmdhcp pools',
  'kubectl-vmdhcp leases',
  'kubectl-vmdhcp why',
];

/** Each as `COMMAND --flag` or `COMMAND $VARIABLE`. */
export async function flagsOf(tree: string): Promise<string[]> {
  const lists = COMMANDS.map(async (command) => {
    const [name = '', ...words] = command.split(' ');
    const help = await run([...program(tree, name), ...words, '--help']);
    const flags = help.match(/(?<=^ {2}(-\w, )?)--?[\w-]+/gm) ?? [];
    const variables = help.match(/(?<=env:\s+)\w+/g) ?? [];
    return [...flags, ...variables.map((each) => `$${each}`)].map((each) => `${command} ${each}`);
  });
  return (await Promise.all(lists)).flat();
}

/** Each as `NAME TYPE` or `NAME{label}`. Node's own are not ours to keep. */
function metricNames(text: string): string[] {
  const types = text.match(/(?<=^# TYPE )vmdhcp.*/gm) ?? [];
  const labels = [...text.matchAll(/^(vmdhcp\w+)\{(.*)\}/gm)].flatMap(([, name, pairs = '']) =>
    (pairs.match(/\w+(?==")/g) ?? []).map((label) => `${name}{${label}}`),
  );
  return [...new Set([...types, ...labels])].sort();
}

/** The path to every value in a JSON document, such as `items[].name`. */
function fieldsOf(value: unknown, path = ''): string[] {
  if (typeof value !== 'object' || value === null) return [path];
  const paths = Object.entries(value).flatMap(([key, each]) =>
    fieldsOf(each, Array.isArray(value) ? `${path}[]` : `${path}.${key}`),
  );
  return [...new Set(paths)].sort();
}

async function get(url: string): Promise<string> {
  const response = await fetch(url);
  if (!response.ok) throw new Error(`${url} answers ${response.status}`);
  return response.text();
}

interface Container {
  args: string[];
  env: { name: string; value?: string }[];
}

/** The objects that a tree's chart makes. */
export async function renderChart(tree: string, ...flags: string[]) {
  const text = await run(
    argv`helm template ${RELEASE} ${join(tree, 'chart')} --namespace ${NAMESPACE} ${flags}`,
  );
  return parseAllDocuments(text).flatMap((document) => document.toJS() ?? []);
}

/** Starts the controller as `container` would, and returns its URL once it leads. */
export async function startController(
  lab: Lab,
  api: ApiServer,
  tree: string,
  { args, env }: Container,
): Promise<{ child: Child; url: string }> {
  const port = claimPort();
  const variables = Object.fromEntries(env.map(({ name, value = 'pod' }) => [name, value]));
  const child = lab.spawn(
    argv`${program(tree, 'vm-dhcp-controller')} ${args} --http-port ${port} --enable-cache-dump-api`,
    { name: 'controller', env: { ...variables, KUBECONFIG: api.kubeconfig } },
  );
  const url = `http://127.0.0.1:${port}`;
  await child.waitUntil('it leads', async () =>
    /^vmdhcpcontroller_leader 1$/m.test(await get(`${url}/metrics`)),
  );
  return { child, url };
}

export async function observeController(api: ApiServer, tree: string, url: string) {
  const plugin = async (...words: string[]) => {
    const flags = argv`--kubeconfig ${api.kubeconfig} --all-namespaces --output json`;
    return fieldsOf(
      JSON.parse(await run([...program(tree, 'kubectl-vmdhcp'), ...words, ...flags])),
    );
  };
  return {
    metrics: metricNames(await get(`${url}/metrics`)),
    ipam: JSON.parse(await get(`${url}/ipams/blue/net-48`)),
    cache: JSON.parse(await get(`${url}/caches/blue/net-48`)),
    poolFields: await plugin('pools'),
    leaseFields: await plugin('leases'),
  };
}

const IPXE: Part[] = [[77, Buffer.from('iPXE')]];

/** Starts an agent with `args` on a new VLAN, and asks it for each MAC's address. */
export async function observeAgent(lab: Lab, tree: string, args: string[], macs: string[]) {
  const vlan = await createVlan(lab);
  const host = await createHost(lab, { name: 'agent', vlan, management: true });
  host.spawn([...program(tree, 'vm-dhcp-agent'), ...args, '--enable-cache-dump-api']);
  const client = await createClient(lab, vlan);

  const acks: Record<string, object> = {};
  for (const mac of macs) {
    const question = { mac, maxSize: 1_500, options: IPXE };
    const { yiaddr: requested } = await client.askUntil({ ...question, type: 'DISCOVER' });
    const { type, yiaddr, siaddr, file, options } = await client.ask({
      ...question,
      type: 'REQUEST',
      requested,
    });
    const hex = [...options].map(([code, value]) => [code, value.toString('hex')]);
    acks[mac] = { type, yiaddr, siaddr, file, options: Object.fromEntries(hex) };
  }

  const route = (path: string) => get(`http://${host.address}:8080${path}`);
  await Promise.all([route('/healthz'), route('/readyz')]);
  return {
    acks,
    metrics: metricNames(await route('/metrics')),
    leases: JSON.parse(await route('/leases')),
    statusFields: fieldsOf(JSON.parse(await route('/status'))),
    activityFields: fieldsOf(JSON.parse(await route(`/activity/${macs[0]}`))),
  };
}
