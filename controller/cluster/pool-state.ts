// Whether a pool may give out addresses, and if not, why.
import type { Ipv4 } from '../../shared/address.ts';
import { checkStranded } from '../../shared/checks/pool-edit.ts';
import { checkPoolInCluster, type PoolContext } from '../../shared/checks/pool-in-cluster.ts';
import { checked } from '../../shared/checks/pool.ts';
import { summarise, type Problem } from '../../shared/checks/problem.ts';
import type { AddressPlan } from '../../shared/ipam/address-plan.ts';
import { ledgerOf } from '../../shared/ipam/ledger.ts';
import { isDeleting, keyOf } from '../../shared/kube/object.ts';
import type { Finding, NetworkFault, PoolFault } from '../../shared/resources/conditions.ts';
import type { Network } from '../../shared/resources/foreign.ts';
import { networkOf, type IPPool } from '../../shared/resources/ippool.ts';
import type { Cluster } from './cluster.ts';

export interface PoolState {
  /** Undefined while a fault blocks the pool. Its ledger then only loses what configs give back. */
  plan: AddressPlan<Ipv4> | undefined;
  /** Whether it is the pool that serves its network. */
  inCharge: boolean;
  /** It takes new claims: not blocked, paused or being deleted. */
  open: boolean;
  /** Why it is not registered. With `InvalidOption` it still has a plan. */
  fault: Finding<PoolFault> | undefined;
  /** What is wrong with its network. These stop nothing. */
  warnings: Problem<NetworkFault>[];
}

/** The first of these that a pool has is the one reported. All but the last block it. */
const FAULTS = ['InvalidSpec', 'NetworkTaken', 'NetworkNotFound', 'InvalidOption'] as const;
const PROBLEMS_SHOWN = 5;

const isNetworkFault = (problem: Problem): problem is Problem<NetworkFault> =>
  problem.code === 'VlanShared' || problem.code === 'UnsuitableNetwork';

export function contextOf(
  pool: IPPool,
  network: Network | undefined,
  cluster: Cluster,
): PoolContext {
  return {
    network,
    inCharge: cluster.poolFor(networkOf(pool)),
    neighbours: cluster.poolsBeside(network),
    serviceRanges: cluster.serviceRanges,
    podRanges: cluster.podRanges(),
  };
}

export function stateOf(pool: IPPool, cluster: Cluster): PoolState {
  const inCharge = cluster.poolFor(networkOf(pool)) ?? pool;
  const context = contextOf(pool, cluster.networks.get(networkOf(pool)), cluster);
  const problems = [
    ...checkStranded(pool, cluster.vmAt),
    ...checked(pool).problems,
    ...checkPoolInCluster(pool, context),
  ];

  const reason = FAULTS.find((fault) => problems.some(({ code }) => code === fault));
  const works = reason === undefined || reason === 'InvalidOption';
  const listed = summarise(
    problems.filter(({ code }) => code === reason),
    PROBLEMS_SHOWN,
  );
  const message = `IPPool ${keyOf(pool.metadata)}: ${listed}${works ? '; serving without it' : ''}`;
  return {
    plan: works ? checked(pool).plan : undefined,
    inCharge: keyOf(inCharge.metadata) === keyOf(pool.metadata),
    open: works && !pool.spec?.paused && !isDeleting(pool),
    fault: reason && { reason, message },
    warnings: problems.filter(isNetworkFault),
  };
}

/** The configs, by key, that a pool's deletion waits for. */
export function holdersOf(pool: IPPool, cluster: Cluster): string[] {
  if (!stateOf(pool, cluster).inCharge) return [];
  const { namespace = '' } = pool.metadata;
  const home = cluster.namespaces.get(namespace);
  // Holders elsewhere would keep a terminating namespace for ever.
  const localOnly = !home || isDeleting(home);
  const { addressOf } = ledgerOf(pool);
  const configs = cluster
    .claimsOn(networkOf(pool))
    .filter(
      ({ wanted, mac, shown, entry }) =>
        (wanted || entry?.instance) && (shown !== undefined || (mac && addressOf.has(mac))),
    )
    .map(({ config }) => config.metadata)
    .filter((config) => !localOnly || config.namespace === namespace);
  return [...new Set(configs.map(keyOf))];
}

/** The pool is being deleted and no config needs it any more, so its agents are to go. */
export function isRetired(pool: IPPool, cluster: Cluster): boolean {
  return isDeleting(pool) && holdersOf(pool, cluster).length === 0;
}
