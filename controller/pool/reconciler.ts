// Keeps pools' statuses. Its key is the network, so that two pools can never both start on one.
import { DEPLOYMENTS, PODS } from '../../shared/kube/kinds.ts';
import { isDeleting, keyOf } from '../../shared/kube/object.ts';
import { withDefaults } from '../../shared/pool/addressing.ts';
import { conditionOf } from '../../shared/resources/conditions.ts';
import type { Config } from '../../shared/resources/config.ts';
import { IPPOOLS, networkOf, type IPPool } from '../../shared/resources/ippool.ts';
import { LABEL, POOL_FINALIZER } from '../../shared/resources/names.ts';
import { deploymentNameOf, goPodOf, poolLabelsOf } from '../agents/identity.ts';
import { poolsOfPod } from '../agents/report.ts';
import { placementChanged } from '../agents/placement.ts';
import { earliest, versions, type Context, type Reconciler, type Result } from '../reconciler.ts';
import { readNics } from '../vm/nics.ts';
import { edit, setStatus, withFinalizer, withoutFinalizer } from '../writes.ts';
import type { Sightings } from './allocator.ts';
import { claimsOf, contradicts } from './claims.ts';
import { isRetired, planPool, type PoolPolicy } from './plan.ts';

// A write that carries several changes means a burst, so the next waits a little and carries more.
// A lone change never waits.
const REST_PER_CHANGE_MS = 50;
const LONGEST_REST_MS = 500;
const AGENTS_GONE_POLL_MS = 1_000;

export function poolReconciler(context: Context, policy: PoolPolicy): Reconciler {
  const { cluster, client } = context;
  const sightingsByPool = new Map<string | undefined, Sightings>();

  async function reconcilePool(cached: IPPool): Promise<Result> {
    const finalizers = isDeleting(cached) ? undefined : withFinalizer(cached, POOL_FINALIZER);
    const before = await edit(client, cluster.pools, cached, { finalizers });

    const { uid } = before.metadata;
    const sightings = sightingsByPool.get(uid) ?? new Map();
    const plan = planPool(before, cluster, { policy, sightings, now: context.now() });
    sightingsByPool.set(uid, plan.sightings);
    const pool = await setStatus(client, cluster.pools, before, plan.status);
    announce(context, before, pool);

    if (isRetired(pool)) return finalize(context, pool);
    if (plan.standing.open) await storeDefaults(context, pool);
    const restMs = Math.min(plan.changes * REST_PER_CHANGE_MS, LONGEST_REST_MS);
    return { recheckInMs: plan.recheckInMs, restMs: plan.changes > 1 ? restMs : 0 };
  }

  return {
    name: 'pool',
    workers: 8,

    watch(follow, enqueue) {
      const enqueuePools = (pools: IPPool[]) => pools.map(networkOf).forEach(enqueue);
      follow(cluster.pools, (now, before) => {
        if (before && before.metadata.uid !== now?.metadata.uid) {
          sightingsByPool.delete(before.metadata.uid);
        }
        enqueuePools(versions(now, before));
      });
      follow(cluster.configs, (now, before) => {
        if (now && before && asksTheSame(now, before)) return;
        for (const { network } of versions(now, before).flatMap(claimsOf)) enqueue(network);
      });
      follow(cluster.vms, (now, before) => {
        for (const vm of versions(now, before)) {
          const config = cluster.configs.get(keyOf(vm.metadata));
          if (!config || isDeleting(config)) for (const nic of readNics(vm)) enqueue(nic.network);
        }
      });
      follow(cluster.networks, (now, before) => {
        for (const { metadata } of versions(now, before)) enqueue(keyOf(metadata));
      });
      follow(cluster.namespaces, (now) => {
        if (!now || isDeleting(now)) enqueuePools(cluster.pools.list().filter(isDeleting));
      });
      follow(cluster.pods, (now, before) => {
        enqueuePools(versions(now, before).flatMap((pod) => poolsOfPod(pod, cluster)));
      });
      follow(cluster.nodes, (now, before) => {
        if (placementChanged(now, before)) enqueuePools(cluster.pools.list());
      });
    },

    async reconcile(network) {
      const inCharge = cluster.poolFor(network);
      const others = cluster.poolsOn(network).filter((pool) => pool !== inCharge);
      const results: Result[] = [];
      for (const pool of inCharge ? [inCharge, ...others] : [])
        results.push(await reconcilePool(pool));
      await labelNetwork(context, network);
      const recheckInMs = earliest(results.map((result) => result.recheckInMs));
      return { recheckInMs, restMs: results[0]?.restMs };
    },
  };
}

/** True of a config that only caught up with the ledger, which is most of the changes to configs. */
function asksTheSame(now: Config, before: Config): boolean {
  const [current, previous] = [claimsOf(now), claimsOf(before)];
  return (
    now.metadata.uid === before.metadata.uid &&
    now.metadata.generation === before.metadata.generation &&
    isDeleting(now) === isDeleting(before) &&
    current.length === previous.length &&
    previous.every(({ network, mac, pin, shown }) => {
      const claim = current.find((other) => other.mac === mac && other.network === network);
      return (
        claim &&
        claim.pin === pin &&
        (claim.shown === shown || (shown === undefined && !contradicts(pin, claim)))
      );
    })
  );
}

function announce({ events }: Context, before: IPPool, pool: IPPool): void {
  for (const type of ['Registered', 'Stopped'] as const) {
    const { reason, message = '' } = conditionOf(pool, type) ?? {};
    const needsAPerson = type === 'Registered' || reason === 'WaitingForHolders';
    if (reason && needsAPerson && reason !== conditionOf(before, type)?.reason) {
      events.record(IPPOOLS, pool, { reason, message });
    }
  }
  const [was, is] = [before.status?.agentPodRef?.name, pool.status?.agentPodRef?.name];
  if (was && is && was !== is) {
    const message = `agent pod ${is} takes over serverIP from ${was}`;
    events.record(IPPOOLS, pool, { type: 'Normal', reason: 'OwnerChanged', message });
  }
}

/** Admission may not have run, and a default that is not stored could move with a later edit. */
async function storeDefaults({ client, cluster }: Context, pool: IPPool): Promise<void> {
  const given = pool.spec?.ipv4Config;
  const ipv4Config = given && withDefaults(given);
  if (ipv4Config !== given) await edit(client, cluster.pools, pool, { spec: { ipv4Config } });
}

async function labelNetwork({ client, cluster }: Context, key: string): Promise<void> {
  const network = cluster.networks.get(key);
  if (!network) return;
  const pool = cluster.poolFor(key);
  const labels = pool
    ? poolLabelsOf(pool.metadata)
    : { [LABEL.poolNamespace]: undefined, [LABEL.poolName]: undefined };
  await edit(client, cluster.networks, network, { labels });
}

/** Reads the API, not the caches: a pod that they have yet to see would be left behind. */
async function finalize({ client, cluster }: Context, pool: IPPool): Promise<Result> {
  const [namespace, name] = [cluster.agentNamespace, deploymentNameOf(pool.metadata)];
  const deployment = await client.get(DEPLOYMENTS, { namespace, name });
  const pods = await client.list(PODS, { namespace });
  const remains =
    deployment ??
    pods.find((pod) => cluster.groupOf(pod) === name) ??
    goPodOf(pool.metadata, (goName) => pods.find((pod) => pod.metadata.name === goName));
  if (remains) return { recheckInMs: AGENTS_GONE_POLL_MS };
  await edit(client, cluster.pools, pool, { finalizers: withoutFinalizer(pool, POOL_FINALIZER) });
  return {};
}
