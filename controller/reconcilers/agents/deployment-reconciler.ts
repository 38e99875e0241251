// Keeps one Deployment and one disruption budget for each pool. Its key is their name.
import type { KubeClient } from '../../../shared/kube/client.ts';
import type { Deployment, DisruptionBudget, Pod } from '../../../shared/kube/kinds.ts';
import { isDeleting, keyOf, type KubeObject } from '../../../shared/kube/object.ts';
import type { WatchCache } from '../../../shared/kube/watch-cache.ts';
import { groupByLabels, isGoPod } from '../../../shared/resources/agent-names.ts';
import { holdsImage, networkOf } from '../../../shared/resources/ippool.ts';
import type { Context } from '../../cluster/context.ts';
import { isRetired, stateOf } from '../../cluster/pool-state.ts';
import type { Reconciler } from '../../runtime/reconciler.ts';
import { on } from '../../runtime/watches.ts';
import { placementOf } from './placement.ts';
import { isMisplaced } from './removals.ts';
import type { AgentSettings } from './settings.ts';
import { agentWatches } from './watches.ts';
import { budgetToWrite, deploymentToWrite } from './workload.ts';

/** Without settings, as with `--no-agent`, it only removes what deleted pools leave. */
export function deploymentReconciler(context: Context, settings?: AgentSettings): Reconciler {
  const { cluster, client } = context;
  const { deployments, budgets } = cluster;
  return {
    name: 'deployment',
    workers: 4,

    watches: [...agentWatches(cluster), on(deployments, ownName), on(budgets, ownName)],

    async reconcile(name) {
      const key = keyOf({ namespace: cluster.agentNamespace, name });
      const [live, budget] = [deployments.get(key), budgets.get(key)];
      const pool = cluster.poolOfGroup(name);
      if (!pool || isRetired(pool, cluster)) {
        await dismantle(client, budgets, budget);
        await dismantle(client, deployments, live);
        return;
      }

      const network = cluster.networks.get(networkOf(pool));
      const { plan, inCharge } = stateOf(pool, cluster);
      const pods = cluster.agentPods(name);
      if (!settings || !network || !inCharge || !pool.status?.ipv4) return;
      if (live ? isDeleting(live) : holdsImage(pool) && pods.some(isWorkingGoPod)) return;

      const { carriers, takers } = placementOf(cluster.nodes.list(), network, settings.tolerations);
      // Scaling down could pick the wrong pod, so a misplaced one is replaced before that.
      const misplaced = pods.some(
        (pod) => !isGoPod(pod) && isMisplaced(pod, cluster.nodes, network),
      );
      const replicas = carriers.length === 1 && !misplaced ? 1 : 2;
      // An invalid pool's agents are left as they are, but put back if they are deleted.
      if (plan || !live) {
        await save(
          client,
          deployments,
          deploymentToWrite({ pool, network, replicas, settings, live }),
        );
      }
      const replaceable = takers.length > 0 || carriers.length === 0;
      await save(client, budgets, budgetToWrite(pool, settings.namespace, replaceable, budget));
    },
  };
}

const ownName = ({ metadata }: KubeObject) => [metadata.name];

function isWorkingGoPod(pod: Pod): boolean {
  return isGoPod(pod) && !isDeleting(pod);
}

async function save<T extends KubeObject>(client: KubeClient, cache: WatchCache<T>, object?: T) {
  if (!object) return;
  const verb = object.metadata.resourceVersion ? 'update' : 'create';
  cache.wrote(await client[verb](cache.resource, object));
}

/** Ours are known by their selector, which a Deployment cannot lose, or else by their labels. */
async function dismantle<T extends Deployment | DisruptionBudget>(
  client: KubeClient,
  cache: WatchCache<T>,
  object: T | undefined,
): Promise<void> {
  if (!object || isDeleting(object)) return;
  const { name, uid, labels } = object.metadata;
  if (![object.spec?.selector?.matchLabels, labels].map(groupByLabels).includes(name)) return;
  await client.delete(cache.resource, object.metadata, { uid });
}
