// What each guest last asked, and was told.
import { formatIpv4, ipv4, parseMac } from '../../shared/address.ts';
import type { LeaseActivity } from '../../shared/agent-report.ts';
import { macToNumber, type Leases } from '../pool/leases.ts';

/** Overwritten in place: an object for each message would outlive a collection and grow the heap. */
export interface GuestRecord {
  asked: string;
  askedAtMs: number;
  /** The address that the message named, or 0. */
  askedFor: number;
  answered: string | undefined;
  dropped: string | undefined;
}

export class Activity {
  readonly #pool: { readonly leases: Leases };
  readonly #records = new Map<number, GuestRecord>();

  constructor(pool: { readonly leases: Leases }) {
    this.#pool = pool;
  }

  /** For the caller to fill in. Only a MAC with a lease may have one, which bounds their number. */
  recordOf(mac: number): GuestRecord {
    let record = this.#records.get(mac);
    if (!record) {
      record = { asked: '', askedAtMs: 0, askedFor: 0, answered: undefined, dropped: undefined };
      this.#records.set(mac, record);
    }
    return record;
  }

  /** Call after each change of the ledger. */
  prune(): void {
    for (const mac of this.#records.keys()) {
      if (!this.#pool.leases.has(mac)) this.#records.delete(mac);
    }
  }

  /** Undefined if `text` is not a MAC. */
  report(text: string): LeaseActivity | undefined {
    const mac = parseMac(text);
    if (!mac) return undefined;
    const lease = this.#pool.leases.get(macToNumber(mac));
    const record = this.#records.get(macToNumber(mac));
    return {
      mac,
      address: lease && formatIpv4(lease.address),
      since: new Date(performance.timeOrigin).toISOString(),
      last: record && describe(record),
    };
  }
}

function describe(record: GuestRecord): LeaseActivity['last'] {
  const { asked, askedAtMs, askedFor, answered, dropped } = record;
  const requested = askedFor ? formatIpv4(ipv4(askedFor)) : undefined;
  return { time: new Date(askedAtMs).toISOString(), asked, requested, answered, dropped };
}
