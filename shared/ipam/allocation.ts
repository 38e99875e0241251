// One pool's next ledger, and what each claim gets by it. It is pure: the same input gives the same.
import type { Mac } from '../address.ts';
import type { Guest } from '../resources/instances.ts';
import type { Hold } from '../resources/ippool.ts';
import { countAvailable } from './address-plan.ts';
import { allocate, type AddressRequest } from './allocator.ts';
import { bySeniority, type Claim } from './claims.ts';
import type { Address } from './family.ts';
import {
  holdFor,
  Holdings,
  withGuest,
  type Holding,
  type HoldingsInput,
  type LastUse,
} from './holdings.ts';
import { releasesAfter } from './ledger.ts';
import type { ClaimRefusal, Outcome } from './outcome.ts';
import { ENTRY_BYTES, holdBytes, hostnameBytes, Room, type Capacity } from './room.ts';

export interface AllocationInput<A extends Address> extends HoldingsInput<A> {
  /** Whether the pool takes new claims. */
  open: boolean;
  capacity: Capacity;
  sendsHostnames: boolean;
  /** Free addresses that go only to a claim that asks for them by name. */
  skipped: ReadonlySet<A>;
  /** The Go controller's agent cannot change an entry's MAC, unless a write between has none. */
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
  readonly #room: Room;
  /** The claims that may have an address but have none yet, with what they would be served as. */
  readonly #waiting = new Map<Claim<A>, Holding<A>>();
  readonly #refusals = new Map<Claim<A>, ClaimRefusal<A>>();
  /** The bytes that are set aside for naming each claim. */
  readonly #paid = new Map<Claim<A>, number>();

  constructor(input: AllocationInput<A>) {
    this.#input = input;
    this.#holdings = new Holdings(input);
    const { byAddress } = this.#holdings;
    let [bytes, hostnames] = [0, 0];
    for (const { claim, hold } of byAddress.values()) {
      bytes += ENTRY_BYTES + holdBytes(hold);
      hostnames += this.#hostnameBytes(claim);
      if (claim && hold && !hold.former) this.#paid.set(claim, holdBytes(hold));
    }
    this.#room = new Room(input.capacity, { entries: byAddress.size, bytes }, hostnames);
  }

  run(): Allocation<A> {
    const { byAddress, lastUse } = this.#holdings;
    this.#chooseMacs();
    const rings = this.#grantAddresses();
    const passing = this.#input.viaReserved && this.#passThroughReserved();
    const outcomes = this.#outcomes();
    for (const { claim, mac, hold } of byAddress.values()) {
      if (claim && !hold?.former) lastUse.set(mac ?? claim.key, claim.vm);
    }
    const recheckInMs = passing ? 0 : this.#holdings.recheckInMs;
    return { holdings: byAddress, outcomes, rings, lastUse, unfinished: passing, recheckInMs };
  }

  /** A MAC is served once, and so is an interface. Each stays where it is, or else goes by seniority. */
  #chooseMacs(): void {
    const { byAddress, addressOf } = this.#holdings;
    const served = new Map<string, Holding<A>>();
    const serve = (holding: Holding<A>) => {
      if (holding.mac) served.set(holding.mac, holding);
      if (holding.claim?.interface && holding.claim.wanted) served.set(holding.claim.key, holding);
    };
    const changing: [Claim<A>, Holding<A>][] = [];
    for (const holding of byAddress.values()) {
      const { claim, mac, hold } = holding;
      if (hold?.former) continue;
      const stays =
        !claim?.wanted || macToServe(claim, holding) === mac || !this.#mayChangeMac(claim, holding);
      if (claim && (!stays || (mac && served.has(mac)))) changing.push([claim, holding]);
      else serve(holding);
    }
    for (const claim of this.#input.claims) {
      if (!claim.wanted || addressOf.has(claim)) continue;
      changing.push([
        claim,
        { claim, mac: undefined, hold: undefined, guest: this.#holdings.guestOf(claim) },
      ]);
    }

    for (const [claim, holding] of changing.sort(([a], [b]) => bySeniority(a, b))) {
      const [mac, address] = [macToServe(claim, holding), addressOf.get(claim)];
      const macRival = mac && served.get(mac);
      const rival = macRival ?? (address === undefined ? served.get(claim.key) : undefined);
      holding.mac = rival ? undefined : mac;
      if (!rival) {
        serve(holding);
        if (address === undefined) this.#waiting.set(claim, holding);
        continue;
      }
      this.#refusals.set(claim, { reason: 'DuplicateMac', mac: macRival && mac, rival });
      // An interface keeps its address without a MAC. A claim that is only a MAC has nothing left.
      if (address !== undefined && !claim.interface && addressOf.delete(claim))
        byAddress.delete(address);
    }
  }

  #mayChangeMac(claim: Claim<A>, holding: Holding<A>): boolean {
    const { machines } = this.#input;
    const { mac, guest } = holding;
    if (!mac) return true;
    // Another VM with the same MAC is served this address too, and may be using it.
    const twin = machines.guestWith(mac);
    if (twin && twin.uid !== guest?.uid) {
      const rival = { claim: undefined, mac, hold: undefined, guest: twin };
      this.#refusals.set(claim, { reason: 'DuplicateMac', mac, rival });
      return false;
    }
    if (machines.mayTakeFrom(claim.vm, claim) && this.#affordName(claim)) return true;
    this.#refusals.set(claim, { reason: 'Pending' });
    return false;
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
        (!claim.interface || this.#affordName(claim)),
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
    if (held !== undefined && guest) {
      return this.#room.admit(ENTRY_BYTES + holdBytes(this.#formerHold(claim, held, guest)));
    }
    const { mac } = this.#holdingOf(claim) ?? {};
    const name = mac && mac === claim.mac ? 0 : holdBytes(holdFor(LONGEST_ADDRESS, claim));
    if (!this.#room.admit(ENTRY_BYTES + this.#hostnameBytes(claim) + name)) return false;
    this.#paid.set(claim, name);
    return true;
  }

  #affordName(claim: Claim<A>, hold = holdFor(LONGEST_ADDRESS, claim)): boolean {
    const owed = Math.max(0, holdBytes(hold) - (this.#paid.get(claim) ?? 0));
    if (!this.#room.spend(owed)) return false;
    this.#paid.set(claim, owed + (this.#paid.get(claim) ?? 0));
    return true;
  }

  #hostnameBytes(claim: Claim<A> | undefined): number {
    return this.#input.sendsHostnames ? hostnameBytes(claim?.config.spec?.vmName ?? '') : 0;
  }

  /** Returns whether any address has to. */
  #passThroughReserved(): boolean {
    let passing = false;
    for (const [address, holding] of this.#holdings.byAddress) {
      const stored = this.#input.ledger.macAt.get(address);
      if (!stored || !holding.mac || stored === holding.mac) continue;
      holding.mac = undefined;
      passing = true;
    }
    return passing;
  }

  #outcomes(): Map<string, Outcome<A>> {
    const { addressOf, formerOf } = this.#holdings;
    const { claims } = this.#input;
    const shownByOthers = new Set<A | undefined>();
    for (const claim of claims)
      if (claim.shown !== addressOf.get(claim)) shownByOthers.add(claim.shown);

    const outcomes = new Map<string, Outcome<A>>();
    for (const claim of claims) {
      const address = addressOf.get(claim);
      const holding = address === undefined ? undefined : this.#holdingOf(claim);
      const refusal = this.#refusals.get(claim);
      const outcome = {
        claim,
        address,
        holding,
        former: formerOf.get(claim),
        refusal,
        passedOn: false,
        awaitsStatus: !!(holding && refusal),
      };
      if (address !== undefined && holding)
        this.#name(outcome, address, holding, shownByOthers.has(address));
      outcomes.set(claim.id, outcome);
    }
    return outcomes;
  }

  /** Gives the holding a hold, unless its MAC or its config's status tells whose it is. */
  #name(outcome: Outcome<A>, address: A, holding: Holding<A>, contested: boolean): void {
    const { claim } = outcome;
    const { mac, guest } = holding;
    const passesOn = this.#holdings.passesOn(claim, guest);
    const shown = claim.shown === address && claim.shownMac === mac;
    const isNew = claim.shown === undefined && !holding.hold && !contested;
    const told = mac && (!claim.interface || (mac === claim.mac && (shown || isNew) && !passesOn));
    const stored = holding.hold;
    holding.hold = undefined;
    outcome.passedOn = passesOn;
    if (told) return;

    let hold: Hold = {
      ...stored,
      ...holdFor(this.#input.family.format(address), claim),
      instance: undefined,
      ignoredPin: undefined,
    };
    if (passesOn) hold = { ...withGuest(hold, guest), ignoredPin: claim.ignoredPin };
    if (this.#affordName(claim, hold)) holding.hold = hold;
    else [holding.hold, outcome.passedOn] = [stored && { ...stored, ip: hold.ip }, false];
    outcome.awaitsStatus ||= !shown && claim.mac === mac;
  }
}

const LONGEST_ADDRESS = '255.255.255.255';

/** The running instance's, else the spec's. A running guest whose MAC is not known keeps its last. */
function macToServe<A extends Address>(
  claim: Claim<A>,
  { guest, mac }: Holding<A>,
): Mac | undefined {
  if (!claim.interface) return claim.mac;
  return guest?.mac ?? (guest?.booted ? mac : undefined) ?? claim.mac;
}
