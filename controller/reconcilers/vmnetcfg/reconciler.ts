// Keeps each config's status in step with the ledgers. Its key is the config's.
import { claimsOf, type Claim } from '../../../shared/ipam/claims.ts';
import { ledgerOf } from '../../../shared/ipam/ledger.ts';
import { isDeleting, keyOf } from '../../../shared/kube/object.ts';
import { conditionOf } from '../../../shared/resources/conditions.ts';
import { CONFIGS, type Config } from '../../../shared/resources/config.ts';
import { IPPOOLS, networkOf, type IPPool } from '../../../shared/resources/ippool.ts';
import { CONFIG_FINALIZER } from '../../../shared/resources/names.ts';
import type { Cluster } from '../../cluster/cluster.ts';
import type { Context } from '../../cluster/context.ts';
import type { Reconciler } from '../../runtime/reconciler.ts';
import { noUpdate, on, ownKey } from '../../runtime/watches.ts';
import { edit, setStatus, withFinalizer, withoutFinalizer } from '../../runtime/writes.ts';
import { planConfig, type ConfigPlan } from './plan.ts';

export function configReconciler(context: Context): Reconciler {
  const { cluster, client } = context;
  return {
    name: 'config',
    workers: 16,

    watches: [
      on(cluster.configs, (config) => [
        keyOf(config.metadata),
        ...keysOf(rivalsOf(config, cluster)),
      ]),
      on(
        cluster.pools,
        (pool) => keysOf(cluster.claimsOn(networkOf(pool))),
        (now, before) => !sameTerms(now, before),
      ),
      on(cluster.pools, (pool) => keysOf(unsettled(cluster.claimsOn(networkOf(pool)), pool))),
      on(cluster.vms, ownKey),
      on(cluster.networks, ({ metadata }) => keysOf(cluster.claimsOn(keyOf(metadata))), noUpdate),
    ],

    async reconcile(key) {
      const cached = cluster.configs.get(key);
      if (!cached) return;
      const plan = planConfig(cached, cluster, context.now());
      if (isDeleting(cached)) return finalize(context, cached, plan);
      if (plan.premature) return;

      // The annotations go first: they must hold whatever the status is about to forget.
      const { annotations } = plan;
      const finalizers = withFinalizer(cached, CONFIG_FINALIZER);
      const before = await edit(client, cluster.configs, cached, { finalizers, annotations });
      // What other configs show may have changed during that write, and the write brings us back.
      if (before !== cached) return;
      announce(
        context,
        before,
        await setStatus(client, cluster.configs, before, plan.status),
        plan,
      );
    },
  };
}

const keysOf = (claims: Claim[]) => claims.map(({ config }) => keyOf(config.metadata));

/** The claims that may wait on this config: for one of its MACs, or for an address that it shows. */
function rivalsOf(config: Config, cluster: Cluster): Claim[] {
  return claimsOf(config).flatMap(({ network, mac, shown }) => {
    const pool = cluster.poolFor(network);
    const heir = pool && shown !== undefined ? ledgerOf(pool).macAt.get(shown) : undefined;
    return [...new Set([mac, heir ?? mac])].flatMap((each) => cluster.claimsFor(network, each));
  });
}

/** Whether only the ledger's entries or the reports on agents differ. */
function sameTerms(now: IPPool, before: IPPool): boolean {
  return (
    now.metadata.uid === before.metadata.uid &&
    now.metadata.generation === before.metadata.generation &&
    isDeleting(now) === isDeleting(before) &&
    ledgerOf(now).exists === ledgerOf(before).exists
  );
}

/** All but the claims that show what this pool's ledger has, and ask for nothing else. */
function unsettled(claims: Claim[], pool: IPPool): Claim[] {
  const { macAt: holdings } = ledgerOf(pool);
  return claims.filter(
    ({ config, mac, shown, wanted }) =>
      !wanted ||
      shown === undefined ||
      holdings.get(shown) !== mac ||
      conditionOf(config, 'InSynced')?.status !== 'True',
  );
}

async function finalize({ client, cluster }: Context, config: Config, plan: ConfigPlan) {
  if (plan.releasing) return;
  const finalizers = withoutFinalizer(config, CONFIG_FINALIZER);
  // Another finalizer keeps the object around, and it must not go on showing a freed address.
  const cleared =
    finalizers.length > 0 ? await setStatus(client, cluster.configs, config, plan.status) : config;
  await edit(client, cluster.configs, cleared, { finalizers });
}

const ROUTINE = new Set([
  'Pending',
  'Paused',
  'NoPool',
  'PoolPaused',
  'Releasing',
  'PinNotApplied',
]);

function announce({ events }: Context, before: Config, config: Config, plan: ConfigPlan) {
  for (const type of ['Allocated', 'InSynced'] as const) {
    const { reason, message = '' } = conditionOf(config, type) ?? {};
    if (!reason || ROUTINE.has(reason) || message === conditionOf(before, type)?.message) continue;
    events.record(CONFIGS, config, { reason, message });
    for (const fault of plan.faults) if (fault.full) events.record(IPPOOLS, fault.full, fault);
  }
}
