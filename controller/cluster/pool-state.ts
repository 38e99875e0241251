// Whether a pool may give out addresses, and if not, why.
import type { Ipv4 } from '../../shared/address.ts';
import { checkAdditionalNetworks } from '../../shared/checks/additional-networks.ts';
import { checkStranded } from '../../shared/checks/pool-edit.ts';
import { checkPoolInCluster, type PoolContext } from '../../shared/checks/pool-in-cluster.ts';
import { checked } from '../../shared/checks/pool.ts';
import { summarise, type Problem } from '../../shared/checks/problem.ts';
import type { AddressPlan } from '../../shared/ipam/address-plan.ts';
import { ledgerOf } from '../../shared/ipam/ledger.ts';
import { isDeleting, keyOf } from '../../shared/kube/object.ts';
import type { Finding, NetworkFault, PoolFault } from '../../shared/resources/conditions.ts';
import type { Network } from '../../shared/resources/foreign.ts';
import {
  adoptedNetworksOf,
  networkOf,
  servedNetworksOf,
  type IPPool,
} from '../../shared/resources/ippool.ts';
import type { Cluster } from './cluster.ts';

export interface PoolState {
  /** Undefined while a fault blocks the pool. Its ledger then only loses what configs give back. */
  plan: AddressPlan<Ipv4> | undefined;
  /** Whether it is the pool that serves its network. */
  inCharge: boolean;
  /** Another pool has adopted its network, and its addresses. */
  adopted: boolean;
  /** The networks that it is to serve, its own first. */
  networks: string[];
  /** The younger pools whose addresses its next ledger takes on. */
  adopting: IPPool[];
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
  adoptable: IPPool[],
): PoolContext {
  return {
    network,
    inCharge: cluster.poolFor(networkOf(pool)),
    neighbours: cluster.poolsBeside(pool, network).filter((other) => !adoptable.includes(other)),
    serviceRanges: cluster.serviceRanges,
    podRanges: cluster.podRanges(),
  };
}

export function stateOf(pool: IPPool, cluster: Cluster): PoolState {
  const inCharge = cluster.poolFor(networkOf(pool)) ?? pool;
  const isInCharge = keyOf(inCharge.metadata) === keyOf(pool.metadata);
  const { poolFor, vmAt, vmsOn } = cluster;
  const networkAt = (key: string) => cluster.networks.get(key);
  const additional = checkAdditionalNetworks(pool, { poolFor, vmAt, vmsOn, networkAt });
  const context = contextOf(pool, networkAt(networkOf(pool)), cluster, additional.adoptable);
  const problems = [
    ...checkStranded(pool, vmAt),
    ...checked(pool).problems,
    ...checkPoolInCluster(pool, context),
    ...additional.problems,
  ];

  const reason = FAULTS.find((fault) => problems.some(({ code }) => code === fault));
  const works = reason === undefined || reason === 'InvalidOption';
  const listed = summarise(
    problems.filter(({ code }) => code === reason),
    PROBLEMS_SHOWN,
  );
  const message = `IPPool ${keyOf(pool.metadata)}: ${listed}${works ? '; serving without it' : ''}`;
  const open = works && !pool.spec?.paused && !isDeleting(pool);
  // A lost ledger is rebuilt before another is merged into it.
  const adopting = additional.adoptable.filter(
    (other) => open && (pool.status?.ipv4 || !other.status?.ipv4),
  );
  const inherited = adopting.flatMap(servedNetworksOf);
  return {
    plan: works ? checked(pool).plan : undefined,
    inCharge: isInCharge,
    adopted: adoptedNetworksOf(inCharge).includes(networkOf(pool)),
    networks: [networkOf(pool), ...[...additional.served, ...inherited].sort()],
    adopting,
    open,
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
    .claimsOnAll(servedNetworksOf(pool))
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
