// The nodes and the agents' workloads, and the look-ups from them to pools and back.
import type { KubeClient } from '../../shared/kube/client.ts';
import {
  DEPLOYMENTS,
  DISRUPTION_BUDGETS,
  NODES,
  PODS,
  type Node,
  type Pod,
} from '../../shared/kube/kinds.ts';
import { Store } from '../../shared/kube/store.ts';
import { WatchCache } from '../../shared/kube/watch-cache.ts';
import type { Logger } from '../../shared/log.ts';
import {
  agentGroupOf,
  deploymentNameOf,
  goPodNameOf,
  goPodOf,
} from '../../shared/resources/agent-names.ts';
import type { IPPool } from '../../shared/resources/ippool.ts';
import { isReady } from '../../shared/resources/nodes.ts';
import { same } from '../runtime/same.ts';

export interface AgentCacheOptions {
  client: KubeClient;
  log: Logger;
  agentNamespace: string;
  agentServiceAccount: string;
}

export function watchAgents(options: AgentCacheOptions, pools: Store<IPPool>) {
  const { client, log, agentNamespace, agentServiceAccount } = options;
  const local = { log, namespace: agentNamespace };
  const caches = {
    nodes: new WatchCache(client, NODES, { log, trim: trimNode }),
    pods: new WatchCache(client, PODS, local),
    deployments: new WatchCache(client, DEPLOYMENTS, local),
    budgets: new WatchCache(client, DISRUPTION_BUDGETS, local),
  };
  const { pods } = caches;

  const poolsByDeployment = pools.index((pool) => [deploymentNameOf(pool.metadata)]);
  const poolsByGoPod = pools.index(({ metadata }) => [goPodNameOf(metadata)]);
  const groupOf = (pod: Pod) => agentGroupOf(pod, agentServiceAccount);
  const podsInGroup = pods.index((pod) => [groupOf(pod) ?? []].flat());

  return {
    ...caches,
    caches: Object.values(caches),
    agentNamespace,
    groupOf,
    poolOfGroup: (group: string): IPPool | undefined => poolsByDeployment(group)[0],
    /** The pools that this pod may be an agent of. */
    poolsOfPod(pod: Pod): IPPool[] {
      const group = groupOf(pod);
      return group ? poolsByDeployment(group) : poolsByGoPod(pod.metadata.name);
    },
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
