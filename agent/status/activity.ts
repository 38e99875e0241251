// What each guest last asked, and was told.
import { formatIpv4, ipv4, parseMac, type Ipv4 } from '../../shared/address.ts';
import type { LeaseActivity } from '../../shared/agent-report.ts';
import { macToNumber, type Leases } from '../pool/leases.ts';
import type { Findings } from './findings.ts';

/** Overwritten in place: an object for each message would outlive a collection and grow the heap. */
export interface GuestRecord {
  asked: string;
  askedAtMs: number;
  /** The address that the message named, or 0. */
  askedFor: number;
  answered: string | undefined;
  dropped: string | undefined;
  /** Its present address, once that has been ACKed; otherwise 0. */
  acked: number;
}

export class Activity {
  readonly #pool: { readonly leases: Leases };
  readonly #findings: Findings;
  readonly #records = new Map<number, GuestRecord>();

  constructor(pool: { readonly leases: Leases }, findings: Findings) {
    this.#pool = pool;
    this.#findings = findings;
  }

  /** For the caller to fill in. Only a MAC with a lease may have one, which bounds their number. */
  recordOf(mac: number): GuestRecord {
    let record = this.#records.get(mac);
    if (!record) {
      record = {
        asked: '',
        askedAtMs: 0,
        askedFor: 0,
        answered: undefined,
        dropped: undefined,
        acked: 0,
      };
      this.#records.set(mac, record);
    }
    return record;
  }

  /** Call at each ACK of a guest's own address. */
  acked(mac: number, address: Ipv4): void {
    this.#findings.otherServers.delete(mac);
    const record = this.recordOf(mac);
    if (record.acked !== address) this.#findings.acked.set(mac, address);
    record.acked = address;
  }

  /** Call with the MACs whose entries in the ledger may have changed. */
  leasesChanged(macs: Iterable<number>): void {
    for (const mac of macs) {
      const [lease, record] = [this.#pool.leases.get(mac), this.#records.get(mac)];
      if (!record || record.acked === lease?.address) continue;
      // An old ACK must not count if the guest is later given the same address again.
      record.acked = 0;
      this.#findings.acked.delete(mac);
      if (!lease) this.#records.delete(mac);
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
      acked: record?.acked ? true : undefined,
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
