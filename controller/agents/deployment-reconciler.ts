// Keeps one Deployment and one disruption budget for each pool. Its key is their name.
import type { KubeClient } from '../../shared/kube/client.ts';
import type { Deployment, DisruptionBudget, Pod } from '../../shared/kube/kinds.ts';
import { isDeleting, keyOf, type KubeObject } from '../../shared/kube/object.ts';
import type { WatchCache } from '../../shared/kube/watch-cache.ts';
import { networkOf, type IPPool } from '../../shared/resources/ippool.ts';
import { isRetired } from '../pool/plan.ts';
import { standingOf } from '../pool/standing.ts';
import { versions, type Context, type Reconciler } from '../reconciler.ts';
import { deploymentNameOf, groupByLabels, isGoPod } from './identity.ts';
import { placementChanged, placementOf } from './placement.ts';
import { isMisplaced } from './removals.ts';
import { poolsOfPod } from './report.ts';
import type { AgentSettings } from './settings.ts';
import { budgetToWrite, deploymentToWrite, holdsImage } from './workload.ts';

/** Without settings, as with `--no-agent`, it only removes what deleted pools leave. */
export function deploymentReconciler(context: Context, settings?: AgentSettings): Reconciler {
  const { cluster, client } = context;
  const { deployments, budgets } = cluster;
  return {
    name: 'deployment',
    workers: 4,

    watch(follow, enqueue) {
      const enqueuePool = (pool: IPPool) => enqueue(deploymentNameOf(pool.metadata));
      const enqueueOwn = (now?: KubeObject, before?: KubeObject) => {
        for (const { metadata } of versions(now, before)) enqueue(metadata.name);
      };
      follow(deployments, enqueueOwn);
      follow(budgets, enqueueOwn);
      follow(cluster.pools, (now, before) => versions(now, before).forEach(enqueuePool));
      follow(
        cluster.networks,
        (now) => now && cluster.poolsOn(keyOf(now.metadata)).forEach(enqueuePool),
      );
      follow(cluster.pods, (now, before) => {
        for (const pod of versions(now, before)) poolsOfPod(pod, cluster).forEach(enqueuePool);
      });
      follow(cluster.nodes, (now, before) => {
        if (placementChanged(now, before)) cluster.pools.list().forEach(enqueuePool);
      });
    },

    async reconcile(name) {
      const key = keyOf({ namespace: cluster.agentNamespace, name });
      const [live, budget] = [deployments.get(key), budgets.get(key)];
      const pool = cluster.poolOfGroup(name);
      if (!pool || isRetired(pool)) {
        await dismantle(client, budgets, budget);
        await dismantle(client, deployments, live);
        return;
      }

      const network = cluster.networks.get(networkOf(pool));
      const { addressing, inCharge } = standingOf(pool, cluster);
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
      if (addressing || !live) {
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
