// How much more a ledger can take. It lives in one object, which etcd caps at 1.5 MiB.
import { memo } from '../memo.ts';
import type { Hold, IPPool, IPPoolSpec } from '../resources/ippool.ts';
import { IPV4, type Address, type Range } from './family.ts';

const MOST_ENTRIES = 20_000;
const MOST_ENTRIES_WITH_HOSTNAMES = 10_000;

/** For the whole pool, less its conditions, its latest releases and the like. */
const MOST_BYTES = 1_440_000;
/** New addresses leave this much, so that those already given out can still change hands. */
const RESERVE_BYTES = 100_000;

/** A key and value of `allocated`, at their longest. */
export const ENTRY_BYTES = 38;

export const holdBytes = (hold: Hold | undefined): number =>
  hold ? JSON.stringify(hold).length + 1 : 0;

/** A key and value of `hostnames`. */
export const hostnameBytes = (name: string): number => 21 + Math.min(name.length, 63);

export interface Capacity {
  entries: number;
  bytes: number;
}

/** An exclusion of one address has a mark in the ledger. A wider one has none. */
export const isMarked = ({ first, last }: Range<Address>): boolean => first === last;

const roomTakenBy = memo((spec: IPPoolSpec): Capacity => {
  const exclusions = spec.ipv4Config?.pool?.exclude?.flatMap((text) => IPV4.parseRange(text) ?? []);
  const entries = exclusions?.filter(isMarked).length ?? 0;
  return { entries, bytes: Buffer.byteLength(JSON.stringify(spec)) + entries * ENTRY_BYTES };
});

/** What is left for addresses. The spec is in the same object, with its reservations and exclusions. */
export const capacityOf = memo(({ metadata, spec }: IPPool): Capacity => {
  const taken = spec ? roomTakenBy(spec) : { entries: 0, bytes: 0 };
  const entries = spec?.ipv4Config?.sendHostname ? MOST_ENTRIES_WITH_HOSTNAMES : MOST_ENTRIES;
  const rest = Buffer.byteLength(JSON.stringify(metadata)) + taken.bytes;
  return {
    entries: Math.max(0, entries - taken.entries),
    bytes: MOST_BYTES - RESERVE_BYTES - rest,
  };
});

export class Room {
  #entries: number;
  #bytes: number;

  /** Host names give way to all else, so they never take the reserve. */
  constructor(capacity: Capacity, used: Capacity, hostnames: number) {
    const bytes = capacity.bytes - used.bytes;
    this.#entries = capacity.entries - used.entries;
    this.#bytes = bytes - Math.min(hostnames, Math.max(0, bytes));
  }

  /** For one more address. */
  admit(bytes: number): boolean {
    if (this.#entries < 1 || this.#bytes < bytes) return false;
    this.#entries--;
    this.#bytes -= bytes;
    return true;
  }

  /** For naming the holder of an address that is given out already. */
  spend(bytes: number): boolean {
    if (bytes > 0 && this.#bytes + RESERVE_BYTES < bytes) return false;
    this.#bytes -= bytes;
    return true;
  }
}
