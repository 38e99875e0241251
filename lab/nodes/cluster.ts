// The full layer: a control plane and three real nodes.
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { NODES, type Node } from '../../shared/kube/kinds.ts';
import { GROUP } from '../../shared/resources/names.ts';
import { startApiServer, type ApiServer } from '../api/api-server.ts';
import type { Lab } from '../lab.ts';
import { createVlan, ip, MANAGEMENT, type Vlan } from '../network/vlan.ts';
import { networkManifest } from '../objects.ts';
import { NAMESPACE } from '../served-network.ts';
import { argv } from '../system/argv.ts';
import { CHECKOUT } from '../system/paths.ts';
import { run } from '../system/process.ts';
import { waitUntil } from '../system/wait.ts';
import { AGENT_REPOSITORY, CONTROLLER_REPOSITORY, IMAGE_TAG } from './images.ts';
import { CNI_VERSION } from './node-files.ts';
import { createNode, type LabNode } from './node.ts';

export const RELEASE = 'harvester-vm-dhcp-controller';

/** By default the checkout's chart and images, with Helm 4. */
export interface ReleaseOptions {
  chart?: string;
  tag?: string;
  helm?: 'helm' | 'helm3';
  /** Each is `key=value`. */
  settings?: string[];
  flags?: string[];
}

export async function startCluster(lab: Lab): Promise<Cluster> {
  // The chart brings our own CRDs.
  const api = await startApiServer(lab, {
    crds: ['network', 'vm'],
    controllerManager: true,
    scheduler: true,
  });
  const nodes = await Promise.all([1, 2, 3].map((index) => createNode(lab, api, index)));
  // Each node's default route leads here, so the sandbox routes between their pods.
  await writeFile('/proc/sys/net/ipv4/ip_forward', '1');
  await ip(...nodes.map(({ podSubnet, host }) => `route replace ${podSubnet} via ${host.address}`));
  const cluster = new Cluster(lab, api, nodes);
  await cluster.heal();
  return cluster;
}

export function isReady({ status }: Pick<Node, 'status'>): boolean {
  return status?.conditions?.some((c) => c.type === 'Ready' && c.status === 'True') ?? false;
}

export class Cluster {
  readonly api: ApiServer;
  readonly nodes: LabNode[];
  readonly #lab: Lab;

  constructor(lab: Lab, api: ApiServer, nodes: LabNode[]) {
    this.#lab = lab;
    this.api = api;
    this.nodes = nodes;
  }

  node(name: string | undefined): LabNode {
    const node = this.nodes.find((each) => each.name === name);
    if (!node) throw new Error(`no node named ${name}`);
    return node;
  }

  /** Installs or upgrades the chart with the lab's images, and any `key=value` settings. */
  installChart(...settings: string[]): Promise<void> {
    return this.installRelease({ settings });
  }

  async installRelease(options: ReleaseOptions): Promise<void> {
    const { chart = join(CHECKOUT, 'chart'), tag = IMAGE_TAG, helm = 'helm' } = options;
    const settings = [
      `image.repository=${CONTROLLER_REPOSITORY}`,
      `image.tag=${tag}`,
      `agent.image.repository=${AGENT_REPOSITORY}`,
      `agent.image.tag=${tag}`,
      ...(options.settings ?? []),
    ];
    const command = argv`
      ${helm} upgrade --install ${RELEASE} ${chart} --namespace ${NAMESPACE} --create-namespace
      --wait --timeout 3m --set ${settings.join(',')} ${options.flags ?? []}`;
    await run(command, { env: { KUBECONFIG: this.api.kubeconfig } });
  }

  /**
   * Makes the network `default/NAME`, on a new VLAN unless one is given. It has a cluster network
   * of the same name, which no node carries until `carry` says so.
   */
  async addNetwork(name: string, vlan?: Vlan): Promise<Vlan> {
    vlan ??= await createVlan(this.#lab);
    if (vlan !== MANAGEMENT) for (const node of this.nodes) await node.connect(vlan);
    const config = { cniVersion: CNI_VERSION, name, type: 'bridge', bridge: vlan.bridge, ipam: {} };
    await this.api.apply(networkManifest(name, config));
    return vlan;
  }

  /** Labels nodes as Harvester does those that carry a cluster network. */
  async carry(network: string, nodes: LabNode[]): Promise<void> {
    const metadata = { labels: { [`${GROUP}/${network}`]: 'true' } };
    for (const { name } of nodes) await this.api.client.patch(NODES, { name }, { metadata });
  }

  async isReady({ name }: LabNode): Promise<boolean> {
    return isReady((await this.api.client.get(NODES, { name })) ?? {});
  }

  /** Heals, and deletes every VM and pool. */
  async reset(): Promise<void> {
    await this.heal();
    const remove = (kind: string) => this.api.kubectl(argv`delete ${kind} --all --wait=false`);
    await remove('virtualmachines');
    // Admission refuses until the VMs' addresses are free.
    await waitUntil('the pools are deleted', () => remove('ippools').then(() => true), {
      timeoutMs: 90_000,
      intervalMs: 500,
    });
  }

  /** Undoes every fault, and waits until all nodes take pods. */
  async heal(): Promise<void> {
    this.api.thaw();
    await Promise.all(this.nodes.map((node) => node.heal()));
    const allFit = async () => {
      const nodes = await this.api.client.list(NODES);
      for (const { metadata } of nodes.filter(({ spec }) => spec?.unschedulable)) {
        await this.api.client.patch(NODES, metadata, { spec: { unschedulable: false } });
      }
      const fit = nodes.filter((node) => isReady(node) && !node.spec?.taints?.length);
      return fit.length === this.nodes.length;
    };
    await waitUntil('every node is Ready', allFit, { timeoutMs: 120_000, intervalMs: 250 });
  }
}
