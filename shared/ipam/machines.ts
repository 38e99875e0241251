// What an allocation may ask about VMs and their guests.
import type { Mac } from '../address.ts';
import type { Guest, InstanceRecord, NicTraits } from '../resources/instances.ts';
import type { Nic } from '../resources/nics.ts';
import type { Claim } from './claims.ts';
import type { Address } from './family.ts';

/** What the cluster knows of the VMs on a pool's network. */
export interface Machines<A extends Address> {
  guestOf(vm: string, nic: NicTraits): Guest | undefined;
  /** Any guest with this MAC, whatever its VM is called. */
  guestWith(mac: Mac): Guest | undefined;
  /** The NICs that a VM is about to get a new config for, as when its last was deleted. */
  awaitedNics(vm: string): Nic[];
  /** Asked before an address is taken from a VM, which must not rest on a cache alone. */
  mayTakeFrom(vm: string | undefined, claim?: Claim<A>): boolean;
  /** Whether an agent has given this MAC this address. */
  hasAcked(mac: Mac, address: A): boolean;
}

export function guestOf<A extends Address>(
  machines: Pick<Machines<A>, 'guestOf'>,
  { vm, interface: name, mac, shownMac, entry }: Claim<A>,
): Guest | undefined {
  return machines.guestOf(vm, {
    interface: name,
    macs: [mac, shownMac],
    instance: entry?.instance,
  });
}

/** A later instance than the recorded one has the address only if it has the MAC that is served. */
export function mayBeUsing(
  guest: Guest | undefined,
  record: InstanceRecord | undefined,
  served: Mac | undefined,
): boolean {
  if (!guest) return false;
  return guest.uid === record?.uid || (guest.mac ? guest.mac === served : guest.booted);
}
