// Removes agent pods that are lost, stuck or no longer needed, and puts back their labels. Its key
// is the group.
import { unlessNotFound } from '../../../shared/kube/client.ts';
import { isForbidden } from '../../../shared/kube/errors.ts';
import { LEASES, PODS, type Node, type Pod } from '../../../shared/kube/kinds.ts';
import { isDeleting } from '../../../shared/kube/object.ts';
import { agentLabelsOf, isGoPod, templateHashOf } from '../../../shared/resources/agent-names.ts';
import { holdsImage, IPPOOLS, networkOf, type IPPool } from '../../../shared/resources/ippool.ts';
import { placementChanged } from '../../cluster/agent-caches.ts';
import type { Cluster } from '../../cluster/cluster.ts';
import type { Context } from '../../cluster/context.ts';
import type { Metrics } from '../../cluster/metrics.ts';
import { isRetired } from '../../cluster/pool-state.ts';
import { earliest, type Reconciler } from '../../runtime/reconciler.ts';
import { on } from '../../runtime/watches.ts';
import { edit } from '../../runtime/writes.ts';
import { blamesNode, Pacing } from './pacing.ts';
import { placementOf } from './placement.ts';
import { planRemovals, type Group, type Removal } from './removals.ts';
import type { PodSettings } from './settings.ts';
import { agentWatches } from './watches.ts';

/** A kubelet renews every 10 s, and its node is marked unready after 40 to 50 s of silence. */
const SILENT_AFTER_MS = 25_000;
const SILENT_POLL_MS = 2_000;

export function podReconciler(
  context: Context,
  settings: PodSettings,
  metrics: Pick<Metrics, 'countEviction'>,
  permits: (removal: Removal) => boolean = () => true,
): Reconciler {
  const { cluster, client, events } = context;
  const pacings = new Map<string, Pacing>();

  async function remove({ pod, reason, why, force }: Removal, pool: IPPool | undefined) {
    const { uid, name, finalizers } = pod.metadata;
    await client.delete(PODS, pod.metadata, { uid, gracePeriodSeconds: force ? 0 : undefined });
    if (force && finalizers?.length) {
      const patch = { metadata: { uid, finalizers: null } };
      await client.patch(PODS, pod.metadata, patch).catch(unlessNotFound);
    }
    metrics.countEviction(reason);
    const type = reason === 'PoolDeleted' || reason === 'Superseded' ? 'Normal' : 'Warning';
    const message = `removed agent pod ${name}: ${why}`;
    events.record(pool ? IPPOOLS : PODS, pool ?? pod, { type, reason, message });
  }

  return {
    name: 'pod',
    workers: 8,

    watches: [
      ...agentWatches(cluster),
      // A pod whose pool has gone may be on a lost node too.
      on(
        cluster.nodes,
        () => cluster.pods.list().flatMap((pod) => cluster.groupOf(pod) ?? []),
        placementChanged,
      ),
    ],

    async reconcile(key) {
      const pool = cluster.poolOfGroup(key);
      const group = readGroup(key, pool, cluster, settings);
      const pacing = pacings.get(key) ?? new Pacing();
      if (pool || group.pods.length > 0) pacings.set(key, pacing);
      else pacings.delete(key);

      const waits: number[] = [];
      let removals = planRemovals(group);
      pacing.planned(removals, context.now());
      const settled = removals.some(
        (each) => blamesNode(each) && pacing.dueAt(each) <= context.now(),
      );
      if (settled && (await allSilent(context, group.takers))) {
        removals = planRemovals({ ...group, takers: [] });
        pacing.planned(removals, context.now());
        waits.push(SILENT_POLL_MS);
      }

      for (const removal of removals.filter((each) => permits(each) && !pacing.isDone(each))) {
        const wait = pacing.dueAt(removal) - context.now();
        if (wait > 0 || (blamesNode(removal) && !settled)) {
          waits.push(wait);
        } else {
          await remove(removal, pool);
          pacing.done(removal, context.now());
        }
      }
      const staying = group.pods.filter((pod) => !removals.some((each) => each.pod === pod));
      if (pool) for (const pod of staying) await restoreLabels(context, pod, pool);
      return { recheckInMs: earliest(waits) };
    },
  };
}

function readGroup(
  key: string,
  pool: IPPool | undefined,
  cluster: Cluster,
  settings: PodSettings,
): Group {
  const network = pool && cluster.networks.get(networkOf(pool));
  return {
    pods: cluster.agentPods(key),
    nodes: cluster.nodes,
    takers: placementOf(cluster.nodes.list(), network, settings.tolerations).takers,
    network,
    owner: pool?.status?.agentPodRef?.name,
    retired: !pool || isRetired(pool, cluster),
    held: pool !== undefined && holdsImage(pool),
  };
}

/**
 * Nodes that are cut off together turn unready up to 15 s apart, and the last of them still look
 * able to take over. Their heartbeats tell. A node counts as alive if its heartbeat cannot be read.
 */
async function allSilent({ client, now }: Context, nodes: Node[]): Promise<boolean> {
  const leases = await client
    .list(LEASES, { namespace: 'kube-node-lease' })
    .catch((error: unknown) => {
      if (!isForbidden(error)) throw error;
      return [];
    });
  const renewals = new Map(leases.map(({ metadata, spec }) => [metadata.name, spec?.renewTime]));
  return nodes.every(({ metadata }) => {
    const renewed = renewals.get(metadata.name);
    return renewed !== undefined && now() - Date.parse(renewed) > SILENT_AFTER_MS;
  });
}

/** With its labels back, the ReplicaSet takes the pod in again and scales down the surplus. */
async function restoreLabels({ client, cluster }: Context, pod: Pod, pool: IPPool): Promise<void> {
  if (isGoPod(pod) || isDeleting(pod)) return;
  const hash = pod.metadata.labels?.['pod-template-hash'] ?? templateHashOf(pod);
  const labels = { ...agentLabelsOf(pool.metadata), 'pod-template-hash': hash };
  await edit(client, cluster.pods, pod, { labels });
}
