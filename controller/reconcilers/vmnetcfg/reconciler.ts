// Keeps each config's status and annotations in step with the ledgers. Its key is the config's.
import { claimsOf, configKeyOf, vmOf } from '../../../shared/ipam/claims.ts';
import { FAMILIES } from '../../../shared/ipam/family.ts';
import { vmOfHolder } from '../../../shared/ipam/holders.ts';
import { isLeftByGo } from '../../../shared/ipam/records.ts';
import { isDeleting, keyOf, refOf, type KubeObject } from '../../../shared/kube/object.ts';
import type { WatchCache } from '../../../shared/kube/watch-cache.ts';
import { conditionOf } from '../../../shared/resources/conditions.ts';
import { CONFIGS, shownBy, type Config } from '../../../shared/resources/config.ts';
import { isVmReference } from '../../../shared/resources/foreign.ts';
import { IPPOOLS, type IPPool } from '../../../shared/resources/ippool.ts';
import { CONFIG_FINALIZER, LABEL } from '../../../shared/resources/names.ts';
import { storedLeasesOf } from '../../allocator/adopt.ts';
import type { Cluster } from '../../cluster/cluster.ts';
import type { Context, PoolRefusals } from '../../cluster/context.ts';
import { machineChanged } from '../../cluster/machines.ts';
import { networksTiedTo } from '../../cluster/pool-lookups.ts';
import type { Reconciler, Result } from '../../runtime/reconciler.ts';
import { same } from '../../runtime/same.ts';
import { on, onDiff, ownKey } from '../../runtime/watches.ts';
import {
  edit,
  setStatus,
  withFinalizer,
  withoutFinalizer,
  type Edit,
} from '../../runtime/writes.ts';
import { planConfig, type ConfigPlan } from './plan.ts';
import { outageWatch } from './pool-summary.ts';

const CACHE_LAG_MS = 1_000;

export function configReconciler(context: Context): Reconciler {
  const { cluster, client, events } = context;
  const allConfigs = () => cluster.configs.list().flatMap(ownKey);

  return {
    name: 'config',
    workers: 16,
    workersPerLane: 6,
    laneOf(key) {
      const config = cluster.configs.get(key);
      // A new config does not wait while an edit of its pool reaches all the others.
      return config ? `${claimsOf(config)[0]?.network} ${config.status ? 'known' : 'new'}` : '';
    },
    watches: [
      on(cluster.configs, (config) => [...ownKey(config), ...dependentsOf(config, cluster)]),
      onDiff(cluster.pools, (now, before) => changedByPool(now, before, cluster)),
      onDiff(context.refusals, (now, before) => changedByRefusals(now, before, cluster)),
      on(
        cluster.instances,
        ({ metadata }) => cluster.configKeysOfVm(keyOf(metadata)),
        machineChanged,
      ),
      on(
        cluster.vms,
        (vm) => ownKey(vm).filter((key) => cluster.configs.get(key) && cluster.lacksConfig(key)),
        machineChanged,
      ),
      on(context.machinesListed, allConfigs),
      on(cluster.crds, allConfigs),
      outageWatch(context),
    ],

    async reconcile(key) {
      const config = cluster.configs.get(key);
      const plan = config && !cluster.crds.areOutdated ? planConfig(config, context) : undefined;
      if (!config || !plan) return {};
      // A deposed leader's ledger is stale, and the config's resourceVersion would not show that.
      if (plan.changesAddresses) await context.confirmLeadership();
      if (isDeleting(config) && !plan.releasing) return finalize(context, config, plan);

      // The annotations go first, because they must have whatever the status is about to forget.
      const noted = await edit(client, cluster.configs, config, {
        finalizers: isDeleting(config) ? undefined : withFinalizer(config, CONFIG_FINALIZER),
        annotations: plan.annotations,
        labels: isLeftByGo(config) ? asGoMadeIt(config) : undefined,
      });
      if (noted !== config) {
        for (const change of plan.changes()) events.record(CONFIGS, noted, change);
        // What other configs show may have changed during that write, and the write brings us back.
        return {};
      }
      announce(
        context,
        config,
        await setStatus(client, cluster.configs, config, plan.status),
        plan,
      );
      return {};
    },
  };
}

/** The configs that may wait for this one: its VM's others, and those that are to show its addresses next. */
function dependentsOf(config: Config, cluster: Cluster): string[] {
  const heirs = shownBy(config).flatMap(({ network, address }) => {
    const pool = cluster.poolFor(network);
    return FAMILIES.map((family) => {
      const lease = pool && storedLeasesOf(pool, family).leases.at(family.parse(address));
      return vmOfHolder(lease?.holder);
    });
  });
  return [vmOf(config), ...heirs].flatMap(cluster.configKeysOfVm);
}

/** What all of a pool's configs depend on. */
function termsOf(pool: IPPool): unknown {
  const { uid, generation } = pool.metadata;
  const ledgers = FAMILIES.map((family) => {
    const { cidr, router } = pool.status?.[family.name] ?? {};
    return [family.name in (pool.status ?? {}), storedLeasesOf(pool, family).isOurs, cidr, router];
  });
  return [uid, generation, networksTiedTo(pool), ledgers];
}

function changedByPool(now: IPPool | undefined, before: IPPool | undefined, cluster: Cluster) {
  if (!now || !before || !same(termsOf(now), termsOf(before))) {
    const networks = [now, before].flatMap((pool) => (pool ? networksTiedTo(pool) : []));
    return cluster.claimsOnAll([...new Set(networks)]).map(configKeyOf);
  }
  const keys: string[] = [];
  for (const family of FAMILIES) {
    if (now.status?.[family.name]?.digest === before.status?.[family.name]?.digest) continue;
    const [leases, earlier] = [
      storedLeasesOf(now, family).leases,
      storedLeasesOf(before, family).leases,
    ];
    for (const { address, holder } of [
      ...leases.differingFrom(earlier),
      ...earlier.differingFrom(leases),
    ]) {
      keys.push(...cluster.configKeysOfVm(vmOfHolder(holder)));
      keys.push(...cluster.configsMentioning(family.format(address)).flatMap(ownKey));
    }
  }
  return keys;
}

function changedByRefusals(
  now: PoolRefusals | undefined,
  before: PoolRefusals | undefined,
  cluster: Cluster,
): string[] {
  if (now?.failure !== before?.failure)
    return cluster.claimsOnAll((now ?? before)?.networks ?? []).map(configKeyOf);
  const differing = <V>(one?: ReadonlyMap<string, V>, other?: ReadonlyMap<string, V>) =>
    [...(one ?? []), ...(other ?? [])].filter(([key]) => !same(one?.get(key), other?.get(key)));
  return [
    ...differing(now?.byClaim, before?.byClaim).map(([, { config }]) => config),
    ...differing(now?.leftOut, before?.leftOut).flatMap(([holder]) =>
      cluster.configKeysOfVm(vmOfHolder(holder)),
    ),
  ];
}

/** Our label outlives a rollback. Without it, the VM's pins are looked at as in a first take-over. */
function asGoMadeIt({ metadata }: Config): Edit['labels'] {
  return metadata.ownerReferences?.some(isVmReference)
    ? { [LABEL.generated]: undefined }
    : undefined;
}

async function finalize(context: Context, config: Config, plan: ConfigPlan): Promise<Result> {
  const { client, cluster } = context;
  if (plan.recordsLeases) {
    // By the caches, no guest needs these records, or the VM's next config takes them over.
    const vm = vmOf(config);
    const isSure =
      plan.passedOn && cluster.vms.get(vm)
        ? await isCurrent(context, cluster.vms, vm)
        : await isCurrent(context, cluster.instances, vm);
    if (!isSure) return { recheckInMs: CACHE_LAG_MS };
  }
  const finalizers = withoutFinalizer(config, CONFIG_FINALIZER);
  // An object that stays around must show no address that it has freed.
  const stays = finalizers.length > 0;
  const updated = stays ? await setStatus(client, cluster.configs, config, plan.status) : config;
  const annotations = stays ? plan.annotations : undefined;
  await edit(client, cluster.configs, updated, { finalizers, annotations });
  return {};
}

/** Whether the cache has the API's present version of this object, or lacks it as the API does. */
async function isCurrent<T extends KubeObject>(
  { client }: Context,
  cache: WatchCache<T>,
  key: string,
): Promise<boolean> {
  const live = await client.get(cache.resource, refOf(key));
  return live?.metadata.resourceVersion === cache.get(key)?.metadata.resourceVersion;
}

const ROUTINE = new Set([
  'Pending',
  'Paused',
  'NoPool',
  'PoolPaused',
  'Releasing',
  'PinNotApplied',
  'GuestNotMoved',
  'Moving',
]);

function announce({ events }: Context, before: Config, config: Config, plan: ConfigPlan) {
  if (isDeleting(config)) return;
  for (const notice of config === before ? [] : plan.notices) {
    if (notice.message !== conditionOf(config, 'InSynced')?.message)
      events.record(CONFIGS, config, notice);
  }
  for (const type of ['Allocated', 'InSynced'] as const) {
    const { reason, message = '' } = conditionOf(config, type) ?? {};
    if (!reason || ROUTINE.has(reason) || message === conditionOf(before, type)?.message) continue;
    events.record(CONFIGS, config, { reason, message });
    for (const { pool, fault } of plan.fullPools) events.record(IPPOOLS, pool, fault);
  }
}
