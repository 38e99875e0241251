// What admission does to an IPPool. A fault that is already stored never blocks another change.
import { isDeepStrictEqual } from 'node:util';
import type { Subnet } from '../../shared/address.ts';
import { withDefaults } from '../../shared/checks/defaults.ts';
import { checkPoolEdit } from '../../shared/checks/pool-edit.ts';
import { checked, checkPoolInCluster } from '../../shared/checks/pool-in-cluster.ts';
import { isError, newProblems, type Problem } from '../../shared/checks/problem.ts';
import { claimsOf } from '../../shared/ipam/claims.ts';
import { ledgerOf } from '../../shared/ipam/ledger.ts';
import type { KubeClient } from '../../shared/kube/client.ts';
import { NAMESPACES } from '../../shared/kube/kinds.ts';
import { isDeleting, keyOf } from '../../shared/kube/object.ts';
import { CONFIGS } from '../../shared/resources/config.ts';
import { networkOf, type IPPool, type Ipv4Config } from '../../shared/resources/ippool.ts';
import { findNetwork } from '../../shared/resources/networks.ts';
import { readServiceRanges } from '../cluster/service-ranges.ts';
import { findPool } from './lookups.ts';

const HOLDERS_NAMED = 3;

/** The pool's `ipv4Config` with defaults filled in, or undefined if it needs none. */
export function defaultsFor(pool: IPPool, old: IPPool | undefined): Ipv4Config | undefined {
  const given = pool.spec?.ipv4Config;
  if (!given) return undefined;
  // `kubectl replace` resends a manifest with no serverIP, whose default may since have moved.
  const serverIP = given.serverIP || old?.spec?.ipv4Config?.serverIP;
  const complete = withDefaults(serverIP ? { ...given, serverIP } : given);
  return isDeepStrictEqual(complete, given) ? undefined : complete;
}

export async function admitPool(
  pool: IPPool,
  old: IPPool | undefined,
  client: KubeClient,
  serviceCidr: Subnet,
): Promise<Problem[]> {
  const own = old ? checkPoolEdit(pool, old) : checked(pool).problems;
  // The network and the subnet are immutable, so they are checked when they are first set.
  if (own.some(isError) || old?.spec?.ipv4Config) return own;

  const key = networkOf(pool);
  const network = await findNetwork(client, key);
  const [inCharge, serviceRanges] = await Promise.all([
    findPool(client, key, network),
    readServiceRanges(client, serviceCidr),
  ]);
  const check = (each: IPPool) => checkPoolInCluster(each, { network, inCharge, serviceRanges });
  return [...own, ...newProblems(check(pool), old?.spec ? check(old) : [])];
}

export async function admitPoolDeletion(pool: IPPool, client: KubeClient): Promise<Problem[]> {
  if (ledgerOf(pool).macAt.size === 0 || isDeleting(pool)) return [];
  const namespace = await client.get(NAMESPACES, { name: pool.metadata.namespace ?? 'default' });
  if (!namespace || isDeleting(namespace)) return [];

  const holders = await someHolders(pool, client);
  if (holders.length === 0) return [];
  const others = holders.length > HOLDERS_NAMED ? ' and others' : '';
  const named = holders.slice(0, HOLDERS_NAMED).join(', ') + others;
  const message = `it is in use by ${named}; delete those VMs or configs, or take them off the network`;
  return [{ field: [], code: 'InUse', message, severity: 'error' }];
}

/** Stops at the first page that gives more than can be named. */
async function someHolders(pool: IPPool, client: KubeClient): Promise<string[]> {
  const network = networkOf(pool);
  const holders: string[] = [];
  for await (const { items } of client.pages(CONFIGS)) {
    for (const config of items) {
      const holds = claimsOf(config).some(
        (claim) =>
          claim.network === network && claim.wanted && ledgerOf(pool).addressOf.has(claim.mac),
      );
      if (holds) holders.push(keyOf(config.metadata));
    }
    if (holders.length > HOLDERS_NAMED) break;
  }
  return holders;
}
