// Keeps pools' statuses. Its key is the network, so that two pools can never both start on one.
import type { Mac } from '../../../shared/address.ts';
import { withDefaults } from '../../../shared/checks/defaults.ts';
import { claimsOf, contradicts } from '../../../shared/ipam/claims.ts';
import { ledgerOf } from '../../../shared/ipam/ledger.ts';
import { DEPLOYMENTS, PODS } from '../../../shared/kube/kinds.ts';
import { isDeleting, keyOf } from '../../../shared/kube/object.ts';
import { deploymentNameOf, goPodOf, poolLabelsOf } from '../../../shared/resources/agent-names.ts';
import type { Config } from '../../../shared/resources/config.ts';
import { networkOf, type IPPool } from '../../../shared/resources/ippool.ts';
import { LABEL, POOL_FINALIZER } from '../../../shared/resources/names.ts';
import { readNics } from '../../../shared/resources/nics.ts';
import { allocate, type Sightings } from '../../cluster/allocator.ts';
import type { Context } from '../../cluster/context.ts';
import { holdingLimit, writeLedger } from '../../cluster/ledger.ts';
import { isRetired, stateOf } from '../../cluster/pool-state.ts';
import { earliest, type Reconciler, type Result } from '../../runtime/reconciler.ts';
import { on } from '../../runtime/watches.ts';
import { edit, setStatus, withFinalizer, withoutFinalizer } from '../../runtime/writes.ts';
import { announce } from './events.ts';
import { planStatus, statusWatches } from './status.ts';

// A write that carries several changes means a burst, so the next waits a little and carries more.
// A lone change never waits.
const REST_PER_CHANGE_MS = 50;
const LONGEST_REST_MS = 500;
const AGENTS_GONE_POLL_MS = 1_000;

export interface PoolPolicy {
  /** False with `--no-agent`. */
  runsAgents: boolean;
  /** The installed CRD would drop `released` and `hostnames`. */
  oldCrds: boolean;
}

export function poolReconciler(context: Context, policy: PoolPolicy): Reconciler {
  const { cluster, client } = context;
  const sightingsByPool = new Map<string | undefined, Sightings>();

  async function reconcilePool(cached: IPPool): Promise<Result> {
    const finalizers = isDeleting(cached) ? undefined : withFinalizer(cached, POOL_FINALIZER);
    const before = await edit(client, cluster.pools, cached, { finalizers });

    const { uid } = before.metadata;
    const [state, ledger, now] = [stateOf(before, cluster), ledgerOf(before), context.now()];
    const { holdings, holders, ...allocation } = allocate({
      ledger,
      standing: state,
      claims: state.inCharge ? cluster.claimsOn(networkOf(before)) : [],
      awaitsConfig: (mac) => cluster.awaitsConfig(networkOf(before), mac),
      limit: holdingLimit(before),
      sightings: sightingsByPool.get(uid) ?? new Map(),
      now,
    });
    sightingsByPool.set(uid, allocation.sightings);
    let ipv4 = before.status?.ipv4;
    if (state.inCharge && (ledger.exists || state.plan)) {
      const vmNameOf = (mac: Mac) => holders.get(mac)?.config.spec?.vmName;
      ipv4 = writeLedger(before, { holdings, plan: state.plan, vmNameOf, now });
      if (policy.oldCrds) ipv4 = { ...ipv4, released: undefined, hostnames: undefined };
    }
    const status = planStatus(context, before, { ipv4, runsAgents: policy.runsAgents });
    const pool = await setStatus(client, cluster.pools, before, status);
    announce(context, before, pool);

    if (isRetired(pool, cluster)) {
      sightingsByPool.delete(uid);
      return finalize(context, pool);
    }
    if (state.open) await storeDefaults(context, pool);
    const kept = [...holdings].filter(([ip, mac]) => ledger.macAt.get(ip) === mac).length;
    const changes = Math.max(holdings.size, ledger.macAt.size) - kept;
    const restMs = Math.min(changes * REST_PER_CHANGE_MS, LONGEST_REST_MS);
    return { recheckInMs: allocation.recheckInMs, restMs: changes > 1 ? restMs : 0 };
  }

  return {
    name: 'pool',
    workers: 8,

    watches: [
      on(cluster.pools, (pool) => [networkOf(pool)]),
      on(
        cluster.configs,
        (config) => claimsOf(config).map(({ network }) => network),
        (now, before) => !asksTheSame(now, before),
      ),
      on(cluster.vms, (vm) => {
        const config = cluster.configs.get(keyOf(vm.metadata));
        return !config || isDeleting(config) ? readNics(vm).map(({ network }) => network) : [];
      }),
      ...statusWatches(context),
    ],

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
