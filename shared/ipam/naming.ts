// Which holders a ledger names in `holds`, and the room that addresses and names take. A change that
// needs a name waits until there is room for one.
import type { Mac } from '../address.ts';
import type { Guest } from '../resources/instances.ts';
import type { Hold } from '../resources/ippool.ts';
import type { Claim } from './claims.ts';
import type { Address } from './family.ts';
import type { Holding, Holdings } from './holdings.ts';
import { ENTRY_BYTES, holdBytes, hostnameBytes, Room, type Capacity } from './room.ts';

const LONGEST_ADDRESS = '255.255.255.255';
const LONGEST_NAME = 'x'.repeat(63);

export interface RoomInput {
  capacity: Capacity;
  sendsHostnames: boolean;
}

export class Naming<A extends Address> {
  readonly #room: Room;
  readonly #sendsHostnames: boolean;
  /** The bytes that are set aside for naming each claim. */
  readonly #reserved = new Map<Claim<A>, number>();

  constructor(
    { capacity, sendsHostnames }: RoomInput,
    { byAddress: holdings, devices }: Holdings<A>,
  ) {
    this.#sendsHostnames = sendsHostnames;
    let [bytes, hostnames] = [
      devices.size * ENTRY_BYTES,
      devices.size * this.#hostnameBytes(LONGEST_NAME),
    ];
    for (const { claim, hold } of holdings.values()) {
      bytes += ENTRY_BYTES + holdBytes(hold);
      hostnames += this.#hostnameBytes(claim?.config.spec?.vmName);
      if (claim && hold && !hold.former) this.#reserved.set(claim, holdBytes(hold));
    }
    this.#room = new Room(capacity, { entries: holdings.size + devices.size, bytes }, hostnames);
  }

  /** Takes room for a claim's first address, to be served under this MAC. */
  admit(claim: Claim<A>, mac: Mac | undefined): boolean {
    const name = mac && mac === claim.mac ? 0 : holdBytes(holdFor(LONGEST_ADDRESS, claim));
    const hostname = this.#hostnameBytes(claim.config.spec?.vmName);
    if (!this.#room.admit(ENTRY_BYTES + hostname + name)) return false;
    this.#reserved.set(claim, name);
    return true;
  }

  /** Takes room for a reservation by MAC. */
  admitDevice(): boolean {
    return this.#room.admit(ENTRY_BYTES + this.#hostnameBytes(LONGEST_NAME));
  }

  /** Takes room for the address that a claim leaves behind. */
  admitFormer(hold: Hold): boolean {
    return this.#room.admit(ENTRY_BYTES + holdBytes(hold));
  }

  /** Takes room for naming a claim that has its address already. */
  reserve(claim: Claim<A>, hold = holdFor(LONGEST_ADDRESS, claim)): boolean {
    const reserved = this.#reserved.get(claim) ?? 0;
    const lacking = Math.max(0, holdBytes(hold) - reserved);
    if (!this.#room.spend(lacking)) return false;
    this.#reserved.set(claim, reserved + lacking);
    return true;
  }

  /**
   * Names the claim in its holding. With `passesOn` the hold also carries what the VM's next config
   * has to know. Returns false if there is no room, and an earlier name then stays.
   */
  name(claim: Claim<A>, ip: string, holding: Holding<A>, passesOn: boolean): boolean {
    const { hold: stored, guest } = holding;
    const plain = { ...stored, ...holdFor(ip, claim), instance: undefined, ignoredPin: undefined };
    const hold = passesOn ? { ...withGuest(plain, guest), ignoredPin: claim.ignoredPin } : plain;
    const fits = this.reserve(claim, hold);
    holding.hold = fits ? hold : stored && { ...stored, ip };
    return fits;
  }

  #hostnameBytes(name = ''): number {
    return this.#sendsHostnames ? hostnameBytes(name) : 0;
  }
}

export function holdFor<A extends Address>(
  ip: string,
  { vm, interface: name, mac }: Claim<A>,
): Hold {
  return { ip, vm, interface: name, mac: name ? undefined : mac };
}

export function withGuest(hold: Hold, guest: Guest | undefined): Hold {
  return guest ? { ...hold, instance: { uid: guest.uid, node: guest.node } } : hold;
}
