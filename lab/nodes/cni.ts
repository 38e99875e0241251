// A CNI plugin that stands in for Multus. The real `bridge` plugin makes `eth0`, and one more
// interface for each entry of the pod's networks annotation. containerd runs it on a node.
import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

export interface StandInConfig {
  cniVersion: string;
  name: string;
  /** The configuration of `eth0`. */
  delegate: object;
  bridgePlugin: string;
  /** Holds each network's configuration, as `NAMESPACE_NAME.json`. */
  networks: string;
  runtimeConfig?: { 'io.kubernetes.cri.pod-annotations'?: Record<string, string> };
}

interface Attachment {
  namespace: string;
  name: string;
  interface: string;
}

const config: StandInConfig = JSON.parse(readFileSync(0, 'utf8'));
const adding = process.env.CNI_COMMAND === 'ADD';

function fail(msg: string): never {
  console.log(JSON.stringify({ cniVersion: config.cniVersion, code: 999, msg }));
  process.exit(1);
}

function call(program: string, args: string[], input = '', nic = process.env.CNI_IFNAME): string {
  const env = { ...process.env, CNI_IFNAME: nic };
  const { status, stdout, stderr } = spawnSync(program, args, { input, env, encoding: 'utf8' });
  return status === 0 ? stdout : fail(`${program}: ${stdout}${stderr}`);
}

if (adding) {
  // Pods take this from the machine's kernel. Strict is the harder case for an agent.
  const strict = 'echo 1 > /proc/sys/net/ipv4/conf/all/rp_filter';
  call('nsenter', [`--net=${process.env.CNI_NETNS}`, 'sh', '-c', strict]);
}

const primary = { cniVersion: config.cniVersion, name: config.name, ...config.delegate };
const result = call(config.bridgePlugin, [], JSON.stringify(primary));

const annotations = config.runtimeConfig?.['io.kubernetes.cri.pod-annotations'];
const attachments: Attachment[] = JSON.parse(annotations?.['k8s.v1.cni.cncf.io/networks'] ?? '[]');
for (const { namespace, name, interface: nic } of attachments) {
  const file = join(config.networks, `${namespace}_${name}.json`);
  if (existsSync(file)) call(config.bridgePlugin, [], readFileSync(file, 'utf8'), nic);
  else if (adding) fail(`no network ${namespace}/${name}`);
}

process.stdout.write(result);
