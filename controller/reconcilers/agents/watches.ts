import type { Pod } from '../../../shared/kube/kinds.ts';
import { keyOf } from '../../../shared/kube/object.ts';
import { deploymentNameOf } from '../../../shared/resources/agent-names.ts';
import type { IPPool } from '../../../shared/resources/ippool.ts';
import { placementChanged } from '../../cluster/agent-caches.ts';
import type { Cluster } from '../../cluster/cluster.ts';
import { on, type Watch } from '../../runtime/watches.ts';
/** What a pool's Deployment and its pods both depend on. The keys are groups. */
export function agentWatches(cluster: Cluster): Watch[] {
  const groupsOf = (pools: IPPool[]) => pools.map((pool) => deploymentNameOf(pool.metadata));
  const groupsOfPod = (pod: Pod) =>
    [cluster.groupOf(pod) ?? groupsOf(cluster.poolsOfPod(pod))].flat();
  return [
    on(cluster.pools, (pool) => groupsOf([pool])),
    on(cluster.networks, ({ metadata }) => groupsOf(cluster.poolsOn(keyOf(metadata)))),
    on(cluster.pods, groupsOfPod),
    on(cluster.nodes, () => groupsOf(cluster.pools.list()), placementChanged),
  ];
}
