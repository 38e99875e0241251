// Decides who holds which address in one pool. It is pure: the same input gives the same ledger.
import { parseIpv4, type Ipv4, type Mac } from '../../shared/address.ts';
import { AddressPlan } from '../../shared/ipam/address-plan.ts';
import { bySeniority, type Claim } from '../../shared/ipam/claims.ts';
import type { Ledger, Release } from '../../shared/ipam/ledger.ts';
import { releasesAfter, type Holdings } from './ledger.ts';
import type { PoolState } from './pool-state.ts';

/** Long enough for the config that an entry belongs to to be restored after its pool. */
export const UNCLAIMED_GRACE_MS = 5 * 60_000;

/** For each MAC in the ledger: that a config has claimed it, or since when none has. */
export type Sightings = ReadonlyMap<Mac, 'claimed' | number>;

export interface AllocationInput {
  ledger: Ledger<Ipv4>;
  standing: PoolState;
  claims: Claim[];
  /** Whether a VM with this MAC is between configs. It keeps its entry meanwhile. */
  awaitsConfig: (mac: Mac) => boolean;
  limit: number;
  sightings: Sightings;
  now: number;
}

export interface Allocation {
  holdings: Holdings;
  /** For each MAC that is wanted, the claim that gets it. */
  holders: ReadonlyMap<Mac, Claim>;
  sightings: Sightings;
  /** When the next unclaimed entry runs out. */
  recheckInMs: number | undefined;
}

/** The ledger being worked on. It cannot hold an address twice, or give a MAC two. */
class Draft {
  readonly holdings = new Map<Ipv4, Mac>();
  readonly addressOf = new Map<Mac, Ipv4>();

  grant(mac: Mac, ip: Ipv4 | undefined): void {
    if (ip === undefined || this.holdings.has(ip) || this.addressOf.has(mac)) return;
    this.holdings.set(ip, mac);
    this.addressOf.set(mac, ip);
  }

  revoke(mac: Mac): void {
    const ip = this.addressOf.get(mac);
    if (ip !== undefined) this.holdings.delete(ip);
    this.addressOf.delete(mac);
  }
}

export function allocate(input: AllocationInput): Allocation {
  const { ledger, standing, limit, now } = input;
  const holders = new Map<Mac, Claim>();
  for (const claim of input.claims) {
    const rival = holders.get(claim.mac);
    if (claim.wanted && (!rival || bySeniority(claim, rival) < 0)) holders.set(claim.mac, claim);
  }

  const draft = new Draft();
  const { sightings, recheckInMs } = carryOver(draft, holders, input);
  const { plan } = standing;
  if (plan) {
    const unsettled = [...holders.values()]
      .filter(({ mac, pin }) => pin !== undefined || !draft.addressOf.has(mac))
      .sort(bySeniority);
    // Whatever a VM may be using right now comes first, so a lost ledger renumbers nobody.
    for (const claim of unsettled) draft.grant(claim.mac, restorable(claim, plan));
    if (standing.open) {
      for (const { mac, remembered } of unsettled) draft.grant(mac, ifAssignable(plan, remembered));
      // A write that shows the old address may be on its way, and must land before that has an heir.
      const movable = unsettled.filter(({ mac, shown }) =>
        [undefined, shown].includes(ledger.addressOf.get(mac)),
      );
      applyPins(draft, movable, plan, limit);
      const unpinned = unsettled.filter(({ pin }) => pin === undefined);
      giveOut(draft, unpinned, plan, releasesAfter(ledger, draft.holdings, now), limit);
    }
  }

  for (const mac of holders.keys()) if (draft.addressOf.has(mac)) sightings.set(mac, 'claimed');
  return { holdings: draft.holdings, holders, sightings, recheckInMs };
}

/** The address that a claim shows, if this pool could hold it. It may lie outside the range. */
export function restorable({ shown }: Claim, plan: AddressPlan<Ipv4>): Ipv4 | undefined {
  return shown !== undefined && plan.canHold(shown) ? shown : undefined;
}

export function ifAssignable(plan: AddressPlan<Ipv4>, ip: Ipv4 | undefined): Ipv4 | undefined {
  return ip === undefined || plan.whyNot(ip) ? undefined : ip;
}

/** Keeps the entries that are wanted, or unclaimed and still within their grace. */
function carryOver(draft: Draft, holders: ReadonlyMap<Mac, Claim>, input: AllocationInput) {
  const { ledger, standing, now } = input;
  const mentioned = new Set(input.claims.map((claim) => claim.mac));
  const sightings = new Map<Mac, 'claimed' | number>();
  let recheckInMs: number | undefined;

  // A ledger that lists a MAC twice keeps the address that its config shows.
  for (const { mac, shown } of holders.values()) {
    if (shown !== undefined && ledger.macAt.get(shown) === mac) draft.grant(mac, shown);
  }
  for (const [ip, mac] of ledger.macAt) {
    const seen = mentioned.has(mac) ? 'claimed' : (input.sightings.get(mac) ?? now);
    sightings.set(mac, seen);
    if (holders.has(mac) || input.awaitsConfig(mac)) {
      draft.grant(mac, ip);
    } else if (seen !== 'claimed') {
      const left = seen + UNCLAIMED_GRACE_MS - now;
      if (left > 0) recheckInMs = Math.min(left, recheckInMs ?? left);
      if (left > 0 || !standing.plan) draft.grant(mac, ip);
    }
  }
  return { sightings, recheckInMs };
}

/** A claim whose pin cannot be had stays where it is. */
function applyPins(draft: Draft, claims: Claim[], plan: AddressPlan<Ipv4>, limit: number): void {
  const unmet = new Map<Mac, Ipv4>();
  for (const { mac, pin = '' } of claims) {
    const target = ifAssignable(plan, parseIpv4(pin));
    if (target !== undefined && target !== draft.addressOf.get(mac)) unmet.set(mac, target);
  }

  // Each move frees an address that another may be waiting for.
  for (let count = Infinity; unmet.size < count;) {
    count = unmet.size;
    for (const mac of unmet.keys()) {
      if (!draft.addressOf.has(mac) && draft.holdings.size >= limit) continue;
      const movers = moversFor(mac, unmet, draft);
      for (const mover of movers) draft.revoke(mover);
      for (const mover of movers) {
        draft.grant(mover, unmet.get(mover));
        unmet.delete(mover);
      }
    }
  }
}

/** The MAC alone if its pin is free; those who swap with it, in a ring; or else none. */
function moversFor(first: Mac, pins: ReadonlyMap<Mac, Ipv4>, draft: Draft): Mac[] {
  const ring = new Set([first]);
  for (const mac of ring) {
    const pin = pins.get(mac);
    if (pin === undefined) return [];
    const occupant = draft.holdings.get(pin);
    if (occupant === first || (!occupant && mac === first)) return [...ring];
    if (occupant) ring.add(occupant);
  }
  return [];
}

/** Returning MACs get their old addresses; the rest get never-used ones, then the longest freed. */
function giveOut(
  draft: Draft,
  claims: Claim[],
  plan: AddressPlan<Ipv4>,
  released: Release<Ipv4>[],
  limit: number,
): void {
  const waits = ({ mac }: Claim) => !draft.addressOf.has(mac) && draft.holdings.size < limit;
  const lastAddressOf = new Map(released.map(({ mac, address }) => [mac, address]));
  for (const claim of claims) {
    if (waits(claim)) draft.grant(claim.mac, ifAssignable(plan, lastAddressOf.get(claim.mac)));
  }

  const free = plan.freeAddresses(
    (ip) => draft.holdings.has(ip),
    released.map(({ address }) => address),
  );
  for (const claim of claims) if (waits(claim)) draft.grant(claim.mac, free.next().value);
}
