// One pool's next ledger, and what each claim gets by it. It is pure: the same input gives the same.
import type { Guest } from '../resources/instances.ts';
import type { Hold } from '../resources/ippool.ts';
import { countAvailable } from './address-plan.ts';
import { allocate, type AddressRequest } from './allocator.ts';
import { bySeniority, type Claim } from './claims.ts';
import type { Address } from './family.ts';
import { Holdings, type Holding, type HoldingsInput, type LastUse } from './holdings.ts';
import { releasesAfter } from './ledger.ts';
import { chooseMacs, passThroughReserved, type MacChoice } from './macs.ts';
import { holdFor, Naming, withGuest, type RoomInput } from './naming.ts';
import type { Outcome } from './outcome.ts';

export interface AllocationInput<A extends Address> extends HoldingsInput<A>, RoomInput {
  /** Whether the pool takes new claims. */
  open: boolean;
  /** Free addresses that go only to a claim that asks for them by name. */
  skipped: ReadonlySet<A>;
  /** A Go agent is serving. */
  viaReserved: boolean;
}

export interface Allocation<A extends Address> {
  holdings: ReadonlyMap<A, Holding<A>>;
  /** By the claim's `id`. */
  outcomes: ReadonlyMap<string, Outcome<A>>;
  /** Claims whose pins form a ring, and that have just swapped addresses. */
  rings: Claim<A>[][];
  lastUse: LastUse;
  /** A step on the way, which configs are not to show. */
  unfinished: boolean;
  /** When to allocate again, even if nothing changes. */
  recheckInMs: number | undefined;
}

export function allocatePool<A extends Address>(input: AllocationInput<A>): Allocation<A> {
  return new PoolAllocation(input).run();
}

class PoolAllocation<A extends Address> {
  readonly #input: AllocationInput<A>;
  readonly #holdings: Holdings<A>;
  readonly #naming: Naming<A>;
  readonly #waiting: MacChoice<A>['waiting'];
  readonly #refusals: MacChoice<A>['refusals'];

  constructor(input: AllocationInput<A>) {
    this.#input = input;
    this.#holdings = new Holdings(input);
    this.#naming = new Naming(input, this.#holdings.byAddress);
    const { waiting, refusals } = chooseMacs(input, this.#holdings, this.#naming);
    this.#waiting = waiting;
    this.#refusals = refusals;
  }

  run(): Allocation<A> {
    const { viaReserved, ledger } = this.#input;
    const { byAddress, lastUse } = this.#holdings;
    const rings = this.#grantAddresses();
    const passing = viaReserved && passThroughReserved(this.#holdings, ledger);
    const outcomes = this.#outcomes();
    for (const { claim, mac, hold } of byAddress.values()) {
      if (claim && !hold?.former) lastUse.set(mac ?? claim.key, claim.vm);
    }
    const recheckInMs = passing ? 0 : this.#holdings.recheckInMs;
    return { holdings: byAddress, outcomes, rings, lastUse, unfinished: passing, recheckInMs };
  }

  #grantAddresses(): Claim<A>[][] {
    const { plan, ledger, open, skipped, machines, family } = this.#input;
    const { byAddress, addressOf, formerOf } = this.#holdings;
    const asking = [...this.#waiting.keys()];
    for (const [claim, address] of addressOf) {
      const offPin = claim.pin !== undefined && family.parse(claim.pin) !== address;
      if (offPin && claim.wanted && !this.#refusals.has(claim)) asking.push(claim);
    }
    if (!plan || !open) for (const claim of asking) this.#refusals.set(claim, { reason: 'Closed' });
    if (!plan || !open || asking.length === 0) return [];

    const released = releasesAfter(ledger, byAddress, '');
    const releasedBy = new Map(released.map(({ mac, address }) => [mac, address]));
    const requests = asking.sort(bySeniority).map((claim): AddressRequest<Claim<A>, A> => {
      const { mac } = this.#holdingOf(claim) ?? {};
      return {
        key: claim,
        held: addressOf.get(claim),
        former: formerOf.get(claim) ?? [],
        pin: claim.pin,
        remembered: claim.remembered,
        released: mac && releasedBy.get(mac),
        inUse: this.#userOf(claim) !== undefined,
      };
    });
    const { granted, rings, refusals } = allocate({
      plan,
      isTaken: (address) => byAddress.has(address),
      free: countAvailable(plan, byAddress),
      requests,
      released: released.map(({ address }) => address),
      skipped,
      rebuilding: !ledger.exists,
      admit: (claim) => this.#admit(claim),
      // A write that shows the old address may be on its way, and must land before that has an heir.
      mayMove: (claim) =>
        addressOf.get(claim) === claim.shown &&
        machines.mayTakeFrom(claim.vm, claim) &&
        (!claim.interface || this.#naming.reserve(claim)),
    });
    for (const [claim, refusal] of refusals) this.#refusals.set(claim, refusal);
    this.#applyGrants(granted, new Set(rings.flat()));
    return rings;
  }

  #applyGrants(granted: ReadonlyMap<Claim<A>, A>, swapping: ReadonlySet<Claim<A>>): void {
    const { byAddress, addressOf, formerOf } = this.#holdings;
    const arrivals = Array.from(granted, ([claim, to]) => ({
      claim,
      to,
      holding: this.#holdingOf(claim),
    }));
    for (const { claim, to } of arrivals) {
      const [from, guest] = [addressOf.get(claim), this.#userOf(claim)];
      if (from === undefined) continue;
      const former = (formerOf.get(claim) ?? []).filter((address) => address !== to);
      formerOf.set(claim, former);
      if (guest && !swapping.has(claim)) {
        byAddress.set(from, {
          claim,
          mac: undefined,
          hold: this.#formerHold(claim, from, guest),
          guest,
        });
        former.push(from);
      } else {
        byAddress.delete(from);
      }
    }
    for (const { claim, to, holding } of arrivals) {
      if (holding) byAddress.set(to, holding);
      addressOf.set(claim, to);
    }
  }

  #holdingOf(claim: Claim<A>): Holding<A> | undefined {
    const address = this.#holdings.addressOf.get(claim);
    return address === undefined ? this.#waiting.get(claim) : this.#holdings.byAddress.get(address);
  }

  /** The guest that may be using the claim's present address. */
  #userOf(claim: Claim<A>): Guest | undefined {
    const { guest, mac } = this.#holdingOf(claim) ?? {};
    return guest ?? (mac && this.#input.machines.guestWith(mac));
  }

  #formerHold(claim: Claim<A>, address: A, guest: Guest): Hold {
    const ip = this.#input.family.format(address);
    const holder =
      guest.vm === claim.vm ? holdFor(ip, claim) : { ip, vm: guest.vm, mac: guest.mac };
    return { ...withGuest(holder, guest), former: true };
  }

  /** Takes room for a claim's first address, or for the one that it leaves behind. */
  #admit(claim: Claim<A>): boolean {
    const [held, guest] = [this.#holdings.addressOf.get(claim), this.#userOf(claim)];
    if (held === undefined || !guest) return this.#naming.admit(claim, this.#holdingOf(claim)?.mac);
    return this.#naming.admitFormer(this.#formerHold(claim, held, guest));
  }

  #outcomes(): Map<string, Outcome<A>> {
    const { addressOf, formerOf } = this.#holdings;
    const { claims } = this.#input;
    const outdated = claims.filter((claim) => claim.shown !== addressOf.get(claim));
    const shownByOthers = new Set(outdated.map(({ shown }) => shown));

    const outcomes = new Map<string, Outcome<A>>();
    for (const claim of claims) {
      const [address, former, refusal] = [
        addressOf.get(claim),
        formerOf.get(claim),
        this.#refusals.get(claim),
      ];
      const holding = address === undefined ? undefined : this.#holdingOf(claim);
      const outcome = {
        claim,
        address,
        holding,
        former,
        refusal,
        passedOn: false,
        awaitsStatus: false,
      };
      if (address !== undefined && holding)
        this.#name(outcome, address, holding, shownByOthers.has(address));
      outcomes.set(claim.id, outcome);
    }
    return outcomes;
  }

  /** Gives the holding a hold, unless its MAC or its config's status tells whose it is. */
  #name(outcome: Outcome<A>, address: A, holding: Holding<A>, contested: boolean): void {
    const { claim, refusal } = outcome;
    const { mac, hold, guest } = holding;
    const passesOn = this.#holdings.passesOn(claim, guest);
    const isShown = claim.shown === address && claim.shownMac === mac;
    const isNew = claim.shown === undefined && !hold && !contested;
    const told =
      mac && (!claim.interface || (mac === claim.mac && (isShown || isNew) && !passesOn));
    if (told) holding.hold = undefined;
    const known =
      told || this.#naming.name(claim, this.#input.family.format(address), holding, passesOn);
    outcome.passedOn = passesOn && known;
    outcome.awaitsStatus = refusal !== undefined || (!told && !isShown && mac === claim.mac);
  }
}
