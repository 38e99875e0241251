// The first step of an allocation: whose each entry of the ledger is, and which entries stay.
//
// An entry has only a MAC, and an address belongs to an interface, whose MAC may change. So an entry
// is its claim's by one of three signs: a hold names the interface; the config's status shows that
// address with that MAC; or, failing both, the claim has that MAC.
import { parseMac, type Mac } from '../address.ts';
import { isDeleting, keyOf } from '../kube/object.ts';
import { appendTo } from '../multimap.ts';
import type { Guest } from '../resources/instances.ts';
import type { Hold } from '../resources/ippool.ts';
import type { AddressPlan } from './address-plan.ts';
import { bySeniority, holderKey, type Claim } from './claims.ts';
import type { Address, Family } from './family.ts';
import { UNCLAIMED_GRACE_MS, type LastUse } from './last-use.ts';
import type { Ledger } from './ledger.ts';
import { guestOf, mayBeUsing, type Machines } from './machines.ts';
import { holdFor, withGuest } from './naming.ts';

export interface Holding<A extends Address> {
  claim: Claim<A> | undefined;
  /** Undefined if the address is held but not served. */
  mac: Mac | undefined;
  hold: Hold | undefined;
  /** The guest that has the claim's NIC, or that the address is kept for. */
  guest: Guest | undefined;
}

/** The VM that an address is held for, where that is known. */
export function vmOf<A extends Address>({ claim, hold, guest }: Holding<A>): string | undefined {
  return claim?.vm ?? hold?.vm ?? guest?.vm;
}

export interface HoldingsInput<A extends Address> {
  family: Family<A>;
  ledger: Ledger<A>;
  /** Undefined while a fault blocks the pool. */
  plan: AddressPlan<A> | undefined;
  claims: Claim<A>[];
  machines: Machines<A>;
  networks: string[];
  lastUse: LastUse;
  /** On the monotonic clock. */
  elapsed: number;
}

export class Holdings<A extends Address> {
  readonly byAddress = new Map<A, Holding<A>>();
  /** Each claim's own address. */
  readonly addressOf = new Map<Claim<A>, A>();
  /** The addresses that a re-pinned claim has left, and that its guest may still be using. */
  readonly formerOf = new Map<Claim<A>, A[]>();
  /** The entries of reservations by MAC that no claim shows. `serveDevices` puts them back. */
  readonly devices = new Set<A>();
  readonly lastUse = new Map<string, string | number>();
  /** When the next unclaimed entry runs out. */
  recheckInMs: number | undefined;

  readonly #input: HoldingsInput<A>;
  /** The claims that holds name, by holder key. */
  readonly #named = new Map<string, Claim<A>[]>();
  /** New claims, which may be NICs that have moved from one of the pool's networks to another. */
  readonly #moved = new Map<string, Claim<A>>();
  readonly #givenUp = new Set<A>();

  constructor(input: HoldingsInput<A>) {
    this.#input = input;
    for (const claim of input.networks.length > 1 ? input.claims : [])
      if (claim.wanted && claim.shown === undefined) this.#moved.set(nicOf(claim), claim);
    this.#indexNamed();
    const rest = this.#attributeByRecord();
    this.#attributeByMac(rest);
    this.#keepFormer();
    this.#keepUnclaimed();
  }

  guestOf(claim: Claim<A>): Guest | undefined {
    return guestOf(this.#input.machines, claim);
  }

  drop(claim: Claim<A>): void {
    const address = this.addressOf.get(claim);
    if (address !== undefined) this.byAddress.delete(address);
    this.addressOf.delete(claim);
  }

  /** Whether the claim's config is going, and its VM's next config is to take the address over. */
  passesOn(claim: Claim<A>, guest: Guest | undefined): boolean {
    if (!isDeleting(claim.config) || claim.vm !== keyOf(claim.config.metadata)) return false;
    return guest ? this.#input.machines.awaitedNics(claim.vm).length > 0 : this.#isAwaited(claim);
  }

  #isAwaited({ vm, interface: name, mac }: Pick<Hold, 'vm' | 'interface' | 'mac'>): boolean {
    const { machines, networks } = this.#input;
    return machines
      .awaitedNics(vm)
      .some(
        (nic) => networks.includes(nic.network) && (nic.name === name || (mac && nic.mac === mac)),
      );
  }

  #indexNamed(): void {
    const { ledger, claims } = this.#input;
    if (ledger.holds.size === 0) return;
    for (const claim of claims) {
      appendTo(this.#named, claim.key, claim);
      // A renamed interface is still known by the name in its status.
      const before = claim.entry?.interface;
      if (before && before !== claim.interface)
        appendTo(this.#named, holderKey({ vm: claim.vm, interface: before }), claim);
    }
  }

  /** Returns the claims that neither a hold nor their status gives an entry. */
  #attributeByRecord(): Claim<A>[] {
    const { ledger, claims } = this.#input;
    const found = new Set<Claim<A>>();
    for (const [address, hold] of ledger.holds) {
      const named = hold.former
        ? []
        : this.#named.get(holderKey(hold))?.filter((each) => !found.has(each));
      const claim = named?.find(({ shown }) => shown === address) ?? named?.sort(byNeed)[0];
      if (!claim) continue;
      found.add(claim);
      this.#attribute(claim, address, ledger.macAt.get(address));
    }
    return claims.filter((claim) => {
      const { shown, shownMac } = claim;
      if (found.has(claim)) return false;
      if (shown === undefined || !shownMac || ledger.macAt.get(shown) !== shownMac) return true;
      if (ledger.holds.has(shown) || this.byAddress.has(shown)) return true;
      this.#attribute(claim, shown, shownMac);
      return false;
    });
  }

  #attributeByMac(claims: Claim<A>[]): void {
    const { ledger, plan } = this.#input;
    for (const claim of claims.sort(byNeed)) {
      if (this.addressOf.has(claim)) continue;
      const isOpen = (address: A | undefined): address is A =>
        address !== undefined &&
        !this.byAddress.has(address) &&
        !(claim.shown === undefined && this.#isDevice(address)) &&
        (this.#givenUp.has(address) || (ledger.holds.get(address)?.vm ?? claim.vm) === claim.vm);
      const macs = [claim.interface ? this.guestOf(claim)?.mac : undefined, claim.mac];
      const address = macs.map((mac) => mac && ledger.addressOf.get(mac)).find(isOpen);
      const { shown } = claim;
      if (address !== undefined) {
        this.#attribute(claim, address, ledger.macAt.get(address));
      } else if (
        shown !== undefined &&
        (plan?.canHold(shown) ?? !ledger.exists) &&
        this.#isUnlisted(shown)
      ) {
        // Whatever a VM may be using right now comes first, so a lost ledger renumbers nobody.
        this.#attribute(claim, shown, claim.shownMac);
      }
    }
  }

  /** A config that names such a MAC is a new claim, which its namespace's limits apply to. */
  #isDevice(address: A): boolean {
    const { plan, ledger } = this.#input;
    const mac = plan?.reservations.byAddress.get(address)?.mac;
    return mac !== undefined && ledger.macAt.get(address) === mac && !ledger.holds.has(address);
  }

  #isUnlisted(address: A): boolean {
    const { macAt, holds } = this.#input.ledger;
    return !macAt.has(address) && !holds.has(address) && !this.byAddress.has(address);
  }

  #attribute(listed: Claim<A>, address: A, mac: Mac | undefined): void {
    const { ledger, machines } = this.#input;
    const heir = listed.wanted ? undefined : this.#moved.get(nicOf(listed));
    const claim = heir && !this.addressOf.has(heir) ? heir : listed;
    const hold = ledger.holds.get(address);
    const found = this.guestOf(claim);
    const guest = claim.wanted || mayBeUsing(found, claim.entry?.instance, mac) ? found : undefined;
    if (
      claim.wanted ||
      guest ||
      this.passesOn(claim, guest) ||
      !machines.mayTakeFrom(claim.vm, claim)
    ) {
      this.byAddress.set(address, { claim, mac, hold, guest });
      this.addressOf.set(claim, address);
    } else {
      this.#givenUp.add(address);
    }
  }

  #keepFormer(): void {
    const { family, ledger, claims, machines } = this.#input;
    const keep = (address: A, hold: Hold, claim: Claim<A> | undefined) => {
      const found = this.#guestOfHold(hold);
      const guest = found?.uid === hold.instance?.uid ? found : undefined;
      const present = claim && this.addressOf.get(claim);
      const mac = present === undefined ? undefined : ledger.macAt.get(present);
      const moved = present !== undefined && mac && machines.hasAcked(mac, present);
      if ((!guest || moved) && machines.mayTakeFrom(hold.vm)) return;
      this.byAddress.set(address, { claim, mac: undefined, hold: withGuest(hold, guest), guest });
      if (claim) appendTo(this.formerOf, claim, address);
    };
    for (const [address, hold] of ledger.holds) {
      const claim = this.#named.get(holderKey(hold))?.find((each) => this.addressOf.has(each));
      if (hold.former) keep(address, hold, claim);
    }
    for (const claim of ledger.exists ? [] : claims) {
      for (const ip of claim.entry?.formerIPAddresses ?? []) {
        const address = family.parse(ip);
        if (address === undefined || !this.#isUnlisted(address)) continue;
        keep(
          address,
          { ...holdFor(ip, claim), instance: claim.entry?.instance, former: true },
          claim,
        );
      }
    }
  }

  #guestOfHold({ vm, interface: name, mac = '', instance }: Hold, served?: Mac): Guest | undefined {
    return this.#input.machines.guestOf(vm, {
      interface: name,
      macs: [parseMac(mac), served],
      instance,
    });
  }

  /** Keeps the entries that no claim has, while a guest or a next config needs them, or for a grace. */
  #keepUnclaimed(): void {
    const { ledger } = this.#input;
    const loose = [...ledger.holds].flatMap(([address, hold]) =>
      hold.former || ledger.macAt.has(address) ? [] : address,
    );
    for (const address of ledger.macAt.keys()) {
      if (this.byAddress.has(address)) continue;
      if (this.#isDevice(address)) this.devices.add(address);
      else loose.push(address);
    }
    let served: Set<Mac | undefined> | undefined;
    for (const address of loose.filter((each) => !this.byAddress.has(each))) {
      // Of a MAC that is listed twice, the address that its config shows stays, or else the lowest.
      const mac = ledger.macAt.get(address);
      served ??= new Set(Array.from(this.byAddress.values(), (holding) => holding.mac));
      if (mac && (served.has(mac) || ledger.addressOf.get(mac) !== address)) continue;
      const holding = this.#ifNeeded(address, mac, ledger.holds.get(address));
      if (holding) this.byAddress.set(address, holding);
    }
  }

  #ifNeeded(address: A, mac: Mac | undefined, hold: Hold | undefined): Holding<A> | undefined {
    const { machines, plan, elapsed } = this.#input;
    const key = mac ?? (hold ? holderKey(hold) : '');
    const last = this.#input.lastUse.get(key);
    const vm = hold?.vm ?? (typeof last === 'string' ? last : undefined);
    const own = hold && this.#guestOfHold(hold, mac);
    const guest = mayBeUsing(own, hold?.instance, mac) ? own : mac && machines.guestWith(mac);
    const holding = {
      claim: undefined,
      mac,
      hold: hold && withGuest(hold, guest === own ? own : undefined),
      guest,
    };

    const user =
      guest?.vm ??
      (vm && this.#isAwaited({ vm, interface: hold?.interface, mac }) ? vm : undefined);
    this.lastUse.set(key, user ?? last ?? elapsed);
    if (user) return holding;
    if (this.#givenUp.has(address)) return undefined;
    // A device whose reservation has changed is served here until its new address is free.
    if (mac && !vm && plan?.reservations.byMac.has(mac)) return holding;
    if (typeof last !== 'string' && !hold?.instance) {
      const left = (last ?? elapsed) + UNCLAIMED_GRACE_MS - elapsed;
      if (left > 0) this.recheckInMs = Math.min(left, this.recheckInMs ?? left);
      if (left > 0 || !plan) return holding;
    }
    return machines.mayTakeFrom(vm) ? undefined : holding;
  }
}

function nicOf<A extends Address>({ config, key }: Claim<A>): string {
  return `${keyOf(config.metadata)} ${key}`;
}

/** Sorts first the claims that are wanted. */
function byNeed<A extends Address>(a: Claim<A>, b: Claim<A>): number {
  return Number(b.wanted) - Number(a.wanted) || bySeniority(a, b);
}
