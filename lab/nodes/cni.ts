// A CNI plugin that stands in for Multus. containerd runs it on a node. Real plugins make `eth0`,
// and one more interface for each NetworkAttachmentDefinition that the pod's annotation names.
import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

export interface StandInConfig {
  cniVersion: string;
  name: string;
  /** The configuration of `eth0`. */
  delegate: PluginConfig;
  /** The directory of the real plugins. */
  plugins: string;
  api: { url: string; authority: string; token: string };
  /** A file that `sysctl -p` applies in each new pod. */
  sysctls: string;
  runtimeConfig?: { 'io.kubernetes.cri.pod-annotations'?: Record<string, string> };
}

interface PluginConfig {
  type: string;
  [setting: string]: unknown;
}

/** An entry of the pod's networks annotation. */
interface Selection {
  name: string;
  namespace?: string;
  interface?: string;
}

interface Attachment {
  network: string;
  nic: string;
  chain: PluginConfig[];
}

interface PluginResult {
  interfaces?: { name: string; mac?: string; sandbox?: string }[];
  ips?: { address: string }[];
  routes?: { dst: string; gw?: string }[];
}

const config: StandInConfig = JSON.parse(readFileSync(0, 'utf8'));
const { CNI_ARGS = '', CNI_COMMAND, CNI_CONTAINERID, CNI_IFNAME = '', CNI_NETNS } = process.env;
const { K8S_POD_NAMESPACE: podNamespace, K8S_POD_NAME: podName } = Object.fromEntries(
  CNI_ARGS.split(';').map((pair) => pair.split('=')),
);

/** As Multus does, it notes what it added, so that a pod can go without its network or the API. */
const NOTES = '/var/lib/cni/multus';
const note = join(NOTES, `${CNI_CONTAINERID}.json`);

function fail(msg: string): never {
  console.log(JSON.stringify({ cniVersion: config.cniVersion, code: 999, msg }));
  process.exit(1);
}

function call(program: string, args: string[], input = '', nic = CNI_IFNAME): string {
  const env = { ...process.env, CNI_IFNAME: nic, CNI_PATH: config.plugins };
  const { status, stdout, stderr } = spawnSync(program, args, { input, env, encoding: 'utf8' });
  return status === 0 ? stdout : fail(`${program}: ${stdout}${stderr}`);
}

function request(path: string, ...flags: string[]) {
  const { url, authority, token } = config.api;
  const access = ['--cacert', authority, '--header', `Authorization: Bearer ${token}`];
  return JSON.parse(call('curl', ['-sS', '--max-time', '60', ...access, ...flags, url + path]));
}

/** The annotation is a JSON list, or `[NAMESPACE/]NAME[@INTERFACE]` with commas between. */
function selections(): Selection[] {
  const annotations = config.runtimeConfig?.['io.kubernetes.cri.pod-annotations'];
  const text = annotations?.['k8s.v1.cni.cncf.io/networks']?.trim() || '[]';
  if (text.startsWith('[')) return JSON.parse(text);
  return text.split(',').map((item) => {
    const [, namespace, name = '', nic] = /^(?:(.*)\/)?(.*?)(?:@(.*))?$/.exec(item.trim()) ?? [];
    return { namespace, name, interface: nic };
  });
}

function lookUp(selection: Selection, index: number): Attachment {
  const { name, namespace = podNamespace, interface: nic = `net${index + 1}` } = selection;
  const { spec, message } = request(
    `/apis/k8s.cni.cncf.io/v1/namespaces/${namespace}/network-attachment-definitions/${name}`,
  );
  if (!spec) fail(`cannot find the network ${namespace}/${name}: ${message}`);
  const { plugins, ...network } = { name, ...JSON.parse(spec.config || '{}') };
  const chain = (plugins ?? [network]).map((plugin: PluginConfig) => ({ ...network, ...plugin }));
  return { network: `${namespace}/${name}`, nic, chain };
}

function callPlugin(plugin: PluginConfig, nic: string): string {
  const program = join(config.plugins, `${plugin.type}`);
  if (existsSync(program)) return call(program, [], JSON.stringify(plugin), nic);
  return CNI_COMMAND === 'ADD' ? fail(`failed to find plugin "${plugin.type}"`) : '';
}

function attach({ chain, nic }: Attachment): PluginResult {
  let prevResult: PluginResult | undefined;
  for (const plugin of chain) prevResult = JSON.parse(callPlugin({ ...plugin, prevResult }, nic));
  return prevResult ?? {};
}

/** An entry of the pod's `network-status` annotation. */
function statusOf({ network, nic }: Attachment, { interfaces, ips, routes }: PluginResult): object {
  const gateway = routes?.filter(({ dst }) => dst.endsWith('/0')).flatMap(({ gw }) => gw ?? []);
  return {
    name: network,
    interface: nic,
    ips: ips?.map(({ address }) => address.replace(/\/.*/, '')),
    mac: interfaces?.find(({ sandbox }) => sandbox)?.mac,
    default: nic === CNI_IFNAME || undefined,
    dns: {},
    gateway: gateway?.length ? gateway : undefined,
  };
}

const primary: Attachment = {
  network: config.name,
  nic: CNI_IFNAME,
  chain: [{ cniVersion: config.cniVersion, name: config.name, ...config.delegate }],
};

function addPod(): void {
  call('nsenter', [`--net=${CNI_NETNS}`, 'busybox', 'sysctl', '-p', config.sysctls]);
  const others = selections().map(lookUp);
  mkdirSync(NOTES, { recursive: true });
  writeFileSync(note, JSON.stringify(others));

  const result = attach(primary);
  const status = [statusOf(primary, result), ...others.map((each) => statusOf(each, attach(each)))];
  const annotations = { 'k8s.v1.cni.cncf.io/network-status': JSON.stringify(status, null, 4) };
  const { kind, message } = request(
    `/api/v1/namespaces/${podNamespace}/pods/${podName}/status`,
    '--request',
    'PATCH',
    '--header',
    'Content-Type: application/merge-patch+json',
    '--data',
    JSON.stringify({ metadata: { annotations } }),
  );
  if (kind !== 'Pod') fail(`error setting the networks status: ${message}`);
  console.log(JSON.stringify(result));
}

function deletePod(): void {
  const others: Attachment[] = existsSync(note) ? JSON.parse(readFileSync(note, 'utf8')) : [];
  for (const { chain, nic } of [primary, ...others].toReversed()) {
    for (const plugin of chain.toReversed()) callPlugin(plugin, nic);
  }
  rmSync(note, { force: true });
}

if (CNI_COMMAND === 'ADD') addPod();
if (CNI_COMMAND === 'DEL') deletePod();
