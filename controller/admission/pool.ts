// What admission does to an IPPool. A fault that is already stored never blocks another change.
import { isDeepStrictEqual } from 'node:util';
import { checkAdditionalNetworks } from '../../shared/checks/additional-networks.ts';
import { boundsForRanges, likelyGateways, withDefaults } from '../../shared/checks/defaults.ts';
import { checkIntent, checkWaiting } from '../../shared/checks/intent.ts';
import { checkPoolEdit } from '../../shared/checks/pool-edit.ts';
import { checkPoolInCluster } from '../../shared/checks/pool-in-cluster.ts';
import { checked } from '../../shared/checks/pool.ts';
import { isError, newProblems, type Problem } from '../../shared/checks/problem.ts';
import { FAMILIES } from '../../shared/ipam/family.ts';
import { ledgerOf } from '../../shared/ipam/ledger.ts';
import { NAMESPACES } from '../../shared/kube/kinds.ts';
import { isDeleting, refOf } from '../../shared/kube/object.ts';
import { CONFIGS } from '../../shared/resources/config.ts';
import {
  networkOf,
  networksOf,
  type IPPool,
  type Ipv4Config,
} from '../../shared/resources/ippool.ts';
import { ANNOTATION } from '../../shared/resources/names.ts';
import { findNetwork } from '../../shared/resources/networks.ts';
import { contextOf, holdersOf } from '../cluster/pool-state.ts';
import { readServiceRanges } from '../cluster/service-ranges.ts';
import { listed, type Lookups } from './lookups.ts';

const HOLDERS_NAMED = 3;

/** The pool's `ipv4Config` with defaults filled in, or undefined if it is to stay as it is. */
export async function defaultsFor(
  pool: IPPool,
  old: IPPool | undefined,
  { client }: Lookups,
): Promise<Ipv4Config | undefined> {
  const given = pool.spec?.ipv4Config && withoutStaleBounds(pool.spec.ipv4Config, old);
  if (!given || withDefaults(given) === given) return undefined;
  // `kubectl replace` resends a manifest with no serverIP, whose default may since have moved.
  const serverIP = given.serverIP || old?.spec?.ipv4Config?.serverIP;
  const network = await findNetwork(client, networkOf(pool));
  // Its gateway cannot be known yet. The controller fills in the defaults once it can.
  if (!network && !serverIP) return undefined;
  const inRange = old?.status?.ipv4 && checked(old).plan?.range;
  const avoided = likelyGateways(given, network).filter((ip) => !inRange?.has(ip));
  const filled = withDefaults({ ...given, serverIP }, avoided);
  return filled.serverIP ? filled : undefined;
}

/** A `start` and `end` that were filled in from the ranges follow an edit of those. */
function withoutStaleBounds(given: Ipv4Config, old: IPPool | undefined): Ipv4Config {
  const { start, end, ...rest } = given.pool ?? {};
  const before = old?.spec?.ipv4Config && boundsForRanges(old.spec.ipv4Config);
  const now = boundsForRanges(given);
  const isStale =
    now && isDeepStrictEqual(before, { start, end }) && !isDeepStrictEqual(before, now);
  return isStale ? { ...given, pool: rest } : given;
}

export async function admitPool(
  pool: IPPool,
  old: IPPool | undefined,
  lookups: Lookups,
): Promise<Problem[]> {
  const { client, cluster, serviceCidr } = lookups;
  // The API server has stamped a new pool already, perhaps with the same second as an older one.
  if (!old) delete pool.metadata.creationTimestamp;
  const own = old ? checkPoolEdit(pool, old, cluster.vmAt) : checked(pool).problems;
  if (own.some(isError) || isDeepStrictEqual(pool.spec, old?.spec)) return own;

  const keepsSubnets = FAMILIES.every(
    ({ configField }) => pool.spec?.[configField]?.cidr === old?.spec?.[configField]?.cidr,
  );
  const [networks, serviceRanges] = await Promise.all([
    Promise.all(
      networksOf(pool).map(async (key) => [key, await findNetwork(client, key)] as const),
    ),
    keepsSubnets ? [] : readServiceRanges(client, serviceCidr),
  ]);
  const read = new Map(networks);
  const network = read.get(networkOf(pool));
  const around = { ...listed(cluster), networkAt: (key: string) => read.get(key) };
  const additional = checkAdditionalNetworks(pool, around);
  const context = { ...contextOf(pool, network, cluster, additional.adoptable), serviceRanges };
  const stored = old?.spec ? checkPoolInCluster(old, context) : [];
  // These name addresses, and an edit that makes an overlap smaller must not count as a new one.
  const isStored = ({ code, field }: Problem) =>
    stored.some((each) => each.code === code && isDeepStrictEqual(each.field, field));
  return [
    ...own,
    ...newProblems(additional.problems, old ? checkAdditionalNetworks(old, around).problems : []),
    ...checkPoolInCluster(pool, context).filter((problem) => !isStored(problem)),
    ...newProblems(checkIntent(pool, network), old ? checkIntent(old, network) : []),
    ...(old
      ? newProblems(checkWaiting(pool, old, cluster.vmAt), checkWaiting(old, old, cluster.vmAt))
      : []),
  ];
}

export async function admitPoolDeletion(
  pool: IPPool,
  { client, cluster }: Lookups,
): Promise<Problem[]> {
  const mayWait = pool.metadata.annotations?.[ANNOTATION.deleteWhenUnused] === 'true';
  const isUnused = FAMILIES.every((family) => ledgerOf(pool, family).leases.size === 0);
  if (mayWait || isDeleting(pool) || isUnused) return [];
  const namespace = await client.get(NAMESPACES, { name: pool.metadata.namespace ?? 'default' });
  if (!namespace || isDeleting(namespace)) return [];

  // The configs may have been deleted a moment ago, by the same command.
  const holders: string[] = [];
  for (const key of holdersOf(pool, listed(cluster)).sort()) {
    const config = await client.get(CONFIGS, refOf(key));
    if (config && !isDeleting(config) && holders.push(key) > HOLDERS_NAMED) break;
  }
  if (holders.length === 0) return [];
  const others = holders.length > HOLDERS_NAMED ? ' and others' : '';
  const message =
    `it is in use by ${holders.slice(0, HOLDERS_NAMED).join(', ')}${others}; delete those VMs or configs, ` +
    `or annotate the pool ${ANNOTATION.deleteWhenUnused}=true to have it go after them`;
  return [{ field: [], code: 'InUse', message, severity: 'error' }];
}
