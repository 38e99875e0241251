// Which further networks a pool serves. The ledger lists them, so a pool takes on a network and the
// addresses of the pool that had it in one write.
import { formatIpv4, type Ipv4 } from '../address.ts';
import { heldAddresses, ledgerOf } from '../ipam/ledger.ts';
import { capacityOf, ENTRY_BYTES, holdBytes } from '../ipam/room.ts';
import { keyOf } from '../kube/object.ts';
import type { Network } from '../resources/foreign.ts';
import {
  adoptedNetworksOf,
  networkOf,
  networksOf,
  servedNetworksOf,
  type IPPool,
} from '../resources/ippool.ts';
import { qualifyNetwork } from '../resources/names.ts';
import { areApart, vlanOf } from '../resources/networks.ts';
import { quote, someOf } from '../text.ts';
import { isOlder, whyUnsuitable } from './network.ts';
import { holderName, type VmFinder } from './pool-edit.ts';
import { checked } from './pool.ts';
import { FieldCheck, type Problem } from './problem.ts';

export interface NetworkLookups {
  networkAt: (key: string) => Network | undefined;
  poolFor: (network: string) => IPPool | undefined;
  /** The VMs on a network that have an address from this pool. */
  vmsOn: (pool: IPPool, network: string) => string[];
  vmAt: VmFinder;
}

type Code = 'InvalidOption' | 'UnsuitableNetwork' | 'Doubtful';

export interface AdditionalNetworks {
  /** Those that no other pool has. */
  served: string[];
  /** The younger pools whose networks and addresses it can take on. */
  adoptable: IPPool[];
  problems: Problem<Code>[];
}

export function checkAdditionalNetworks(pool: IPPool, lookups: NetworkLookups): AdditionalNetworks {
  const result: AdditionalNetworks = { served: [], adoptable: [], problems: [] };
  const { networkAt, poolFor, vmsOn } = lookups;
  const check = (code: Code) => new FieldCheck(result.problems, code, ['additionalNetworkNames']);
  const isThis = (other: IPPool | undefined) =>
    other && keyOf(other.metadata) === keyOf(pool.metadata);
  const inService = adoptedNetworksOf(pool).filter((key) => isThis(poolFor(key)));
  const own = networkAt(networkOf(pool));

  const seen = new Set([networkOf(pool)]);
  for (const [index, name] of (pool.spec?.additionalNetworkNames ?? []).entries()) {
    const key = qualifyNetwork(name, pool.metadata.namespace);
    if (seen.has(key)) continue;
    seen.add(key);
    const [network, other] = [networkAt(key), poolFor(key)];
    if (!network)
      check('Doubtful')
        .at(index)
        .warn(`${quote(key)}: there is no such NetworkAttachmentDefinition yet`);
    for (const why of network ? whyUnsuitable(network) : [])
      check('UnsuitableNetwork').at(index).warn(`${key} ${why}`);

    const apart =
      areApart(own, network) &&
      `is ${vlanOf(network)}, and ${networkOf(pool)} is ${vlanOf(own)}; give it a pool of its own`;
    if (inService.includes(key)) {
      if (apart) check('UnsuitableNetwork').at(index).refuse(`${key} ${apart}`);
      result.served.push(key);
      continue;
    }
    const rival = other && !isThis(other) && hasClaimTo(other, key, pool) ? other : undefined;
    const why = apart || (rival && whyNotAdopt(pool, rival, result.adoptable, lookups));
    if (why) check('InvalidOption').at(index).refuse(`${key} ${why}`);
    else if (!rival) result.served.push(key);
    else if (!result.adoptable.includes(rival)) result.adoptable.push(rival);
  }

  for (const key of inService.filter((each) => !seen.has(each))) {
    const vms = vmsOn(pool, key);
    if (vms.length === 0) continue;
    check('InvalidOption').refuse(
      `drops ${key}, where VMs hold addresses (${someOf(vms)}), so that edit cannot apply`,
    );
    result.served.push(key);
  }
  return result;
}

/** Of two pools that have only named a network so far, the older gets it. */
function hasClaimTo(other: IPPool, network: string, pool: IPPool): boolean {
  return servedNetworksOf(other).includes(network) || isOlder(other, pool);
}

/** An adoption renumbers nobody, so whatever would is an obstacle. */
function whyNotAdopt(
  pool: IPPool,
  other: IPPool,
  alreadyAdopted: IPPool[],
  { vmAt, networkAt }: NetworkLookups,
): string | undefined {
  if (alreadyAdopted.includes(other)) return undefined;
  const name = `IPPool ${keyOf(other.metadata)}`;
  if (isOlder(other, pool))
    return `already has the older ${name}; name ${networkOf(pool)} in that pool instead`;
  const own = networkAt(networkOf(pool));
  const left = servedNetworksOf(other).filter(
    (key) => !networksOf(pool).includes(key) || areApart(own, networkAt(key)),
  );
  if (left.length > 0)
    return `has ${name}, which also serves ${someOf(left)}; this pool must serve them all`;

  const { plan, reservations } = checked(pool);
  const theirs = ledgerOf(other);
  const keepers = [pool, ...alreadyAdopted];
  const whyNotKeep = (ip: Ipv4): string | undefined => {
    if (plan && !plan.hosts.has(ip)) return `is outside cidr ${pool.spec?.ipv4Config?.cidr}`;
    if (plan && !plan.canHold(ip)) return plan.whyOutside(ip);
    const mac = theirs.macAt.get(ip);
    for (const keeper of keepers) {
      const { macAt, holds, addressOf } = ledgerOf(keeper);
      const twin = mac && addressOf.get(mac);
      if (twin === ip) continue;
      if (twin !== undefined) return `has the same MAC as ${formatIpv4(twin)}`;
      if (macAt.has(ip) || holds.has(ip))
        return `is also held by ${holderName(keeper, ip, vmAt(keeper, ip))}`;
    }
    return undefined;
  };
  for (const ip of heldAddresses(theirs)) {
    const why = whyNotKeep(ip);
    if (!why) continue;
    const holder = holderName(other, ip, vmAt(other, ip));
    return `has ${name}, where ${holder} holds ${formatIpv4(ip)}, which ${why}; move that first`;
  }
  const lacking = [...checked(other).reservations.byAddress.keys()].filter(
    (ip) => !reservations.byAddress.has(ip),
  );
  if (lacking.length > 0)
    return `has ${name}, which reserves ${someOf(lacking.map(formatIpv4))}; copy its reservations in the same edit`;
  return fits(pool, [...keepers, other])
    ? undefined
    : `has ${name}, and one ledger has no room for both`;
}

function fits(pool: IPPool, pools: IPPool[]): boolean {
  let { entries, bytes } = capacityOf(pool);
  for (const ledger of pools.map(ledgerOf)) {
    for (const ip of heldAddresses(ledger)) {
      entries--;
      bytes -= ENTRY_BYTES + holdBytes(ledger.holds.get(ip));
    }
  }
  return entries >= 0 && bytes >= 0;
}
