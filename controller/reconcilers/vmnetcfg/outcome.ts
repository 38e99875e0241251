// What one claim has got, read from its pool's ledger. Nothing is decided here: the allocator does
// that, and this explains it.
import { formatIpv4, parseIpv4, type Ipv4 } from '../../../shared/address.ts';
import { AddressPlan } from '../../../shared/ipam/address-plan.ts';
import { holderAmong, type Claim } from '../../../shared/ipam/claims.ts';
import { ledgerOf } from '../../../shared/ipam/ledger.ts';
import { isDeleting, keyOf } from '../../../shared/kube/object.ts';
import type { ConfigFault, Finding } from '../../../shared/resources/conditions.ts';
import type { IPPool } from '../../../shared/resources/ippool.ts';
import { ifAssignable, restorable } from '../../cluster/allocator.ts';
import type { Cluster } from '../../cluster/cluster.ts';
import { holdingLimit } from '../../cluster/ledger.ts';
import { stateOf } from '../../cluster/pool-state.ts';

export interface Fault extends Finding<ConfigFault> {
  /** The pool, if the cause is that it is full. */
  full?: IPPool;
}

export interface Outcome {
  /** The address to show. A claim that is no longer wanted shows its own until it is freed. */
  address?: Ipv4 | undefined;
  /** A claim can have both: it keeps its address while its pin cannot be had. */
  fault?: Fault | undefined;
}

/** For a claim that is not wanted: whether its pool has yet to take the address back. */
export function isReleasing(claim: Claim, cluster: Cluster): boolean {
  const { network, mac } = claim;
  const pool = cluster.poolFor(network);
  const passesOn =
    holderAmong(cluster.claimsFor(network, mac)) ?? cluster.awaitsConfig(network, mac);
  return pool !== undefined && !passesOn && ledgerOf(pool).addressOf.has(mac);
}

/** For a claim that is wanted. */
export function outcomeOf(claim: Claim, cluster: Cluster): Outcome {
  const { network, mac } = claim;
  const pool = cluster.poolFor(network);
  const holder = holderAmong(cluster.claimsFor(network, mac));
  if (holder && keyOf(holder.config.metadata) !== keyOf(claim.config.metadata)) {
    const other = keyOf(holder.config.metadata);
    return { fault: fault('DuplicateMac', `MAC ${mac} on ${network} is held by config ${other}`) };
  }
  if (!pool) return { fault: fault('NoPool', `network ${network} has no IPPool`) };

  const address = heldBy(claim, pool) ?? aboutToBeRestored(claim, pool, cluster);
  if (address === undefined) return { fault: whyUnmet(claim, pool, cluster) };
  // The last holder's status goes first, so that no two configs ever show one address.
  if (address !== claim.shown && cluster.claimsShowing(network, address).length > 0) {
    return { fault: pending(pool) };
  }
  const offPin = claim.pin !== undefined && parseIpv4(claim.pin) !== address;
  return { address, fault: offPin ? whyUnmet(claim, pool, cluster) : undefined };
}

/** The address to remember for a claim, until another MAC holds it. */
export function addressToRemember(
  claim: Claim,
  outcome: Outcome,
  cluster: Cluster,
): string | undefined {
  const pool = cluster.poolFor(claim.network);
  const ip = outcome.address ?? claim.shown ?? claim.remembered;
  if (ip === undefined) return undefined;
  const holder = pool && ledgerOf(pool).macAt.get(ip);
  return holder && holder !== claim.mac ? undefined : formatIpv4(ip);
}

function heldBy({ mac, shown }: Claim, pool: IPPool): Ipv4 | undefined {
  const { macAt: holdings, addressOf } = ledgerOf(pool);
  return shown !== undefined && holdings.get(shown) === mac ? shown : addressOf.get(mac);
}

/** A lost ledger is rebuilt from what configs show, so they must go on showing it. */
function aboutToBeRestored(claim: Claim, pool: IPPool, cluster: Cluster): Ipv4 | undefined {
  const { plan } = stateOf(pool, cluster);
  const ip = plan && restorable(claim, plan);
  return ip === undefined || ledgerOf(pool).macAt.has(ip) ? undefined : ip;
}

function whyUnmet(claim: Claim, pool: IPPool, cluster: Cluster): Fault {
  const name = `IPPool ${keyOf(pool.metadata)}`;
  const standing = stateOf(pool, cluster);
  const { plan } = standing;
  if (!plan) return fault('PoolInvalid', standing.fault?.message ?? name);
  if (isDeleting(pool)) return fault('PoolDeleting', `${name} is being deleted`);
  if (pool.spec?.paused) return fault('PoolPaused', `${name} is paused`);

  const pinFault = claim.pin === undefined ? undefined : whyNotPinned(claim.pin, pool, plan);
  if (pinFault) return pinFault;
  const { macAt: holdings, addressOf } = ledgerOf(pool);
  const remembered = ifAssignable(plan, claim.remembered);
  if (addressOf.has(claim.mac) || (remembered !== undefined && !holdings.has(remembered))) {
    return pending(pool);
  }
  if (claim.pin === undefined && pool.status?.ipv4?.available === 0) {
    return {
      ...fault('PoolExhausted', `${name} has no free address; widen its range`),
      full: pool,
    };
  }
  const limit = holdingLimit(pool);
  if (holdings.size >= limit) {
    const message = `${name} holds its limit of ${limit} addresses; use a second network`;
    return { ...fault('PoolLimitReached', message), full: pool };
  }
  return pending(pool);
}

function whyNotPinned(pin: string, pool: IPPool, plan: AddressPlan<Ipv4>): Fault | undefined {
  const subject = `ipAddress ${pin}`;
  const place = `in IPPool ${keyOf(pool.metadata)}`;
  const ip = parseIpv4(pin);
  if (ip === undefined) return fault('InvalidPin', `${subject} is not an IPv4 address`);
  const why = plan.whyNot(ip);
  if (why) return fault('InvalidPin', `${subject} ${why} ${place}`);
  const occupant = ledgerOf(pool).macAt.get(ip);
  return occupant && fault('PinTaken', `${subject} is held by MAC ${occupant} ${place}`);
}

function pending(pool: IPPool): Fault {
  return fault('Pending', `waiting for IPPool ${keyOf(pool.metadata)} to allocate`);
}

export function fault(reason: ConfigFault, message: string): Fault {
  return { reason, message };
}
