// Puts a pool's agents on chosen nodes, so that a fault hits the replica it is meant to.
import { agentStatusSchema, type AgentStatus } from '../../shared/agent-report.ts';
import { PODS, type Pod } from '../../shared/kube/kinds.ts';
import type { Vlan } from '../network/vlan.ts';
import { poolManifest } from '../objects.ts';
import { isServing, leaderName, NAMESPACE, ServedNetwork } from '../served-network.ts';
import { waitUntil } from '../system/wait.ts';
import type { Cluster } from './cluster.ts';
import type { LabNode } from './node.ts';

export interface Scenario {
  name: string;
  /** The nodes that carry the network. The owner runs on the first, and the standby on the second. */
  carriers: LabNode[];
  /** Default: a new one. */
  vlan?: Vlan;
  ipv4Config?: { serverIP: string } & Record<string, unknown>;
}

/** Short, so that a real client must renew during a fault. */
export const LEASE_SECONDS = 30;

const IPV4_CONFIG = {
  cidr: '192.168.48.0/24',
  serverIP: '192.168.48.2',
  pool: { start: '192.168.48.101', end: '192.168.48.200' },
  leaseTime: LEASE_SECONDS,
};

export async function serveNetwork(cluster: Cluster, scenario: Scenario): Promise<ServedNetwork> {
  const { name, carriers, ipv4Config = IPV4_CONFIG } = scenario;
  const vlan = await cluster.addNetwork(name, scenario.vlan);
  const network = new ServedNetwork(cluster.api.client, name, vlan, ipv4Config.serverIP);
  // Nodes join one at a time. The first agent is named owner, and stays so.
  await cluster.carry(name, carriers.slice(0, 1));
  await cluster.api.apply(poolManifest(name, ipv4Config));
  await network.owner();
  if (carriers.length > 1) {
    await cluster.carry(name, carriers.slice(1, 2));
    await network.agentsSettle(2);
    await cluster.carry(name, carriers.slice(2));
  }
  return network;
}

export const isOn =
  (...nodes: LabNode[]) =>
  ({ spec }: Pod): boolean =>
    nodes.some(({ name }) => name === spec?.nodeName);

export const isNotOn =
  (...nodes: LabNode[]) =>
  (pod: Pod): boolean =>
    !isOn(...nodes)(pod);

/** All three nodes: first the leading controller's, and last the one with no controller. */
export async function nodesByRank(cluster: Cluster): Promise<[LabNode, LabNode, LabNode]> {
  const ranked = async (): Promise<[LabNode, LabNode, LabNode] | undefined> => {
    const labelSelector = 'app.kubernetes.io/component=controller';
    const listed = await cluster.api.client.list(PODS, { namespace: NAMESPACE, labelSelector });
    const pods = listed.filter(isServing);
    const name = await leaderName(cluster.api);
    const leader = cluster.node(pods.find((pod) => pod.metadata.name === name)?.spec?.nodeName);
    const [a, b] = cluster.nodes.filter((node) => node !== leader);
    if (!a || !b || pods.length !== 2) return undefined;
    return pods.some(isOn(a)) ? [leader, a, b] : [leader, b, a];
  };
  return waitUntil('two controllers run, and one leads', ranked, { timeoutMs: 120_000 });
}

/** Asked of the pod itself, so it works when its node is cut off from the API. */
export async function statusOf({ status }: Pod): Promise<AgentStatus> {
  const signal = AbortSignal.timeout(5_000);
  const response = await fetch(`http://${status?.podIP}:8080/status`, { signal });
  return agentStatusSchema.parse(await response.json());
}
