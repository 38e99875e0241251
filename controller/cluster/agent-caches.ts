// The nodes and the agents' workloads, and the look-ups from them to pools and back.
import type { KubeClient } from '../../shared/kube/client.ts';
import {
  DEPLOYMENTS,
  DISRUPTION_BUDGETS,
  LEASES,
  NODES,
  PODS,
  type Node,
  type Pod,
} from '../../shared/kube/kinds.ts';
import { Store } from '../../shared/kube/store.ts';
import { WatchCache } from '../../shared/kube/watch-cache.ts';
import type { Logger } from '../../shared/log.ts';
import { memo } from '../../shared/memo.ts';
import {
  agentGroupOf,
  deploymentNameOf,
  goPodNameOf,
  goPodOf,
} from '../../shared/resources/agent-names.ts';
import type { IPPool } from '../../shared/resources/ippool.ts';
import { isReady } from '../../shared/resources/nodes.ts';
import { same } from '../runtime/same.ts';
import type { Source } from '../runtime/watches.ts';
import { readAgentPort } from './agent-port.ts';
import { AgentReports } from './agent-reports.ts';
import { Heartbeats } from './heartbeats.ts';

export interface AgentCacheOptions {
  client: KubeClient;
  log: Logger;
  agentNamespace: string;
  agentServiceAccount: string;
}

const elapsed = () => performance.now();
const groupOfPool = memo((pool: IPPool) => deploymentNameOf(pool.metadata));

export function watchAgents(options: AgentCacheOptions, pools: Store<IPPool>) {
  const { client, log, agentNamespace, agentServiceAccount } = options;
  const local = { log, namespace: agentNamespace };
  const caches = {
    nodes: new WatchCache(client, NODES, { log, trim: trimNode }),
    nodeLeases: new WatchCache(client, LEASES, { log, namespace: 'kube-node-lease' }),
    pods: new WatchCache(client, PODS, local),
    deployments: new WatchCache(client, DEPLOYMENTS, local),
    budgets: new WatchCache(client, DISRUPTION_BUDGETS, local),
  };
  const { pods } = caches;

  const poolsByDeployment = pools.index((pool) => [groupOfPool(pool)]);
  const poolsByGoPod = pools.index(({ metadata }) => [goPodNameOf(metadata)]);
  const groupOf = (pod: Pod) => agentGroupOf(pod, agentServiceAccount);
  const podsInGroup = pods.index((pod) => [groupOf(pod) ?? []].flat());
  const allPods: Source<Pod> = pods;
  const heartbeats = new Heartbeats(caches.nodeLeases, elapsed);

  /** The agent pods of one Deployment name, with the Go controller's pod for that pool. */
  function agentPods(group: string): Pod[] {
    const [pool] = poolsByDeployment(group);
    const goPod = pool && goPodOf(pool.metadata, (name) => pods.get(`${agentNamespace}/${name}`));
    return [...new Set([...podsInGroup(group), ...(goPod ? [goPod] : [])])];
  }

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
    agentPods,
    /** Every pod that may be an agent, in whichever namespace. */
    allPods,
    heartbeats,
    agentReports: new AgentReports({
      pools,
      podsOf: (pool) => agentPods(groupOfPool(pool)),
      heartbeats,
      read: readAgentPort,
      elapsed,
      log,
    }),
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
