// Which addresses a pool may give out, and in what order.
import { AddressSet } from './address-set.ts';
import type { Address, Family } from './family.ts';

/** Addresses that are not given out although the range has them. */
export interface Bar<A extends Address> {
  addresses: AddressSet<A>;
  /** Completes "The address ", as in "is excluded". */
  why: string;
}

export class AddressPlan<A extends Address> {
  readonly family: Family<A>;
  /** Every address that a host on the subnet could have. */
  readonly hosts: AddressSet<A>;
  readonly range: AddressSet<A>;
  readonly excluded: AddressSet<A>;
  readonly server: A;
  readonly router: A | undefined;
  /** The range, less all that is barred. */
  readonly assignable: AddressSet<A>;
  readonly #bars: Bar<A>[];

  /** `further` bars addresses for reasons that lie outside the pool's spec. */
  constructor(
    spec: Pick<AddressPlan<A>, 'family' | 'hosts' | 'range' | 'excluded' | 'server' | 'router'>,
    further: Bar<A>[] = [],
  ) {
    const { family, range, excluded, server, router } = spec;
    this.family = family;
    this.hosts = spec.hosts;
    this.range = range;
    this.excluded = excluded;
    this.server = server;
    this.router = router;
    const only = (address?: A) => AddressSet.of(family, address === undefined ? [] : [address]);
    this.#bars = [
      { addresses: only(server), why: 'is reserved for the DHCP server' },
      { addresses: only(router), why: 'is reserved for the router' },
      { addresses: excluded, why: 'is excluded' },
      ...further,
    ];
    this.assignable = this.#bars.reduce((left, { addresses }) => left.without(addresses), range);
  }

  /** Why a VM may not be given this address, as the end of a sentence; undefined if it may. */
  whyNot(address: A): string | undefined {
    if (this.assignable.has(address)) return undefined;
    const bar = this.#bars.find(({ addresses }) => addresses.has(address));
    return bar?.why ?? `is outside the range ${this.range.toString()}`;
  }

  /** Whether a VM that already has this address can keep it, even outside the range. */
  canHold(address: A): boolean {
    return this.hosts.has(address) && address !== this.server && address !== this.router;
  }

  /**
   * The free addresses in the order in which they are given out: the lowest that has never been
   * used, then the one that has been free for longest. `released` is oldest first.
   */
  *freeAddresses(isTaken: (address: A) => boolean, released: Iterable<A>): Generator<A, undefined> {
    const used = new Set(released);
    for (const address of this.assignable) {
      if (!used.has(address) && !isTaken(address)) yield address;
    }
    for (const address of used) {
      if (this.assignable.has(address) && !isTaken(address)) yield address;
    }
    return undefined;
  }
}

/** Counts without walking the range, so that a /8 costs what a /24 does. */
export function countAvailable<A extends Address>(
  { assignable }: AddressPlan<A>,
  held: ReadonlyMap<A, unknown>,
): number {
  let available = assignable.size;
  for (const address of held.keys()) if (assignable.has(address)) available--;
  return available;
}
