// Everything that the controller watches, and the look-ups that reconcilers make in it.
import type { Ipv4, Mac, Subnet } from '../../shared/address.ts';
import { poolInCharge } from '../../shared/checks/pool-in-cluster.ts';
import { claimsOf, type Claim } from '../../shared/ipam/claims.ts';
import type { KubeClient } from '../../shared/kube/client.ts';
import {
  DEPLOYMENTS,
  DISRUPTION_BUDGETS,
  NAMESPACES,
  NODES,
  PODS,
  type Node,
  type Pod,
} from '../../shared/kube/kinds.ts';
import { isDeleting, keyOf } from '../../shared/kube/object.ts';
import { WatchCache } from '../../shared/kube/watch-cache.ts';
import type { Logger } from '../../shared/log.ts';
import {
  agentGroupOf,
  deploymentNameOf,
  goPodNameOf,
  goPodOf,
} from '../../shared/resources/agent-names.ts';
import { CONFIGS } from '../../shared/resources/config.ts';
import { NETWORKS, VIRTUAL_MACHINES } from '../../shared/resources/foreign.ts';
import { IPPOOLS, networkOf, type IPPool } from '../../shared/resources/ippool.ts';
import { readNics, trimVm } from '../../shared/resources/nics.ts';
import { isReady } from '../../shared/resources/nodes.ts';
import { same } from '../runtime/same.ts';

export interface ClusterOptions {
  client: KubeClient;
  log: Logger;
  agentNamespace: string;
  agentServiceAccount: string;
}

export type Cluster = ReturnType<typeof watchCluster>;

export function watchCluster({ client, log, agentNamespace, agentServiceAccount }: ClusterOptions) {
  const local = { log, namespace: agentNamespace };
  const caches = {
    pools: new WatchCache(client, IPPOOLS, { log }),
    configs: new WatchCache(client, CONFIGS, { log }),
    networks: new WatchCache(client, NETWORKS, { log, optional: true }),
    vms: new WatchCache(client, VIRTUAL_MACHINES, { log, optional: true, trim: trimVm }),
    namespaces: new WatchCache(client, NAMESPACES, { log }),
    nodes: new WatchCache(client, NODES, { log, trim: trimNode }),
    pods: new WatchCache(client, PODS, local),
    deployments: new WatchCache(client, DEPLOYMENTS, local),
    budgets: new WatchCache(client, DISRUPTION_BUDGETS, local),
  };
  const { pools, configs, vms, pods } = caches;

  const poolsOn = pools.index((pool) => [networkOf(pool)]);
  const poolsByDeployment = pools.index((pool) => [deploymentNameOf(pool.metadata)]);
  const poolsByGoPod = pools.index(({ metadata }) => [goPodNameOf(metadata)]);
  const configsOn = configs.index((config) => claimsOf(config).map((claim) => claim.network));
  const configsByMac = configs.index((config) => claimsOf(config).map((claim) => claim.mac));
  const configsByShown = configs.index((config) =>
    claimsOf(config).flatMap(({ shown }) => (shown === undefined ? [] : String(shown))),
  );
  const vmsByNic = vms.index((vm) =>
    readNics(vm).flatMap(({ network, mac, optedOut }) =>
      mac && !optedOut ? `${network} ${mac}` : [],
    ),
  );
  const groupOf = (pod: Pod) => agentGroupOf(pod, agentServiceAccount);
  const podsInGroup = pods.index((pod) => [groupOf(pod) ?? []].flat());
  const claimsIn = (found: ReturnType<typeof configsOn>, network: string) =>
    found.flatMap((config) => claimsOf(config).filter((claim) => claim.network === network));

  const serviceRanges: Subnet[] = [];

  return {
    ...caches,
    caches: Object.values(caches),
    agentNamespace,
    /** Read at the start of each term. */
    serviceRanges,
    groupOf,
    poolsOn,
    poolFor: (network: string): IPPool | undefined => poolInCharge(poolsOn(network)),
    poolOfGroup: (group: string): IPPool | undefined => poolsByDeployment(group)[0],
    /** The pools that this pod may be an agent of. */
    poolsOfPod(pod: Pod): IPPool[] {
      const group = groupOf(pod);
      return group ? poolsByDeployment(group) : poolsByGoPod(pod.metadata.name);
    },
    claimsOn: (network: string): Claim[] => claimsIn(configsOn(network), network),
    claimsFor: (network: string, mac: Mac): Claim[] =>
      claimsIn(configsByMac(mac), network).filter((claim) => claim.mac === mac),
    claimsShowing: (network: string, ip: Ipv4): Claim[] =>
      claimsIn(configsByShown(String(ip)), network).filter((claim) => claim.shown === ip),
    /** Whether a VM with this NIC is about to be given a config, as when its last was deleted. */
    awaitsConfig: (network: string, mac: Mac): boolean =>
      vmsByNic(`${network} ${mac}`).some((vm) => {
        const config = configs.get(keyOf(vm.metadata));
        return !isDeleting(vm) && (!config || isDeleting(config));
      }),
    /** The agent pods of one Deployment name, with the Go controller's pod for that pool. */
    agentPods(group: string): Pod[] {
      const [pool] = poolsByDeployment(group);
      const goPod = pool && goPodOf(pool.metadata, (name) => pods.get(`${agentNamespace}/${name}`));
      return [...new Set([...podsInGroup(group), ...(goPod ? [goPod] : [])])];
    },
  };
}

function trimNode({ metadata: { annotations: _dropped, ...metadata }, spec, status }: Node): Node {
  const conditions = status?.conditions?.filter(({ type }) => type === 'Ready');
  return { metadata, spec, status: { conditions } };
}

/** False for a heartbeat. */
export function placementChanged(now: Node, before: Node): boolean {
  return (
    isReady(now) !== isReady(before) ||
    !same(now.spec, before.spec) ||
    !same(now.metadata.labels, before.metadata.labels)
  );
}
