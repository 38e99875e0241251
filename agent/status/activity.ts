// What each guest last asked, and was told.
import { formatIpv4, ipv4, parseMac, type Ipv4 } from '../../shared/address.ts';
import { MOST_REPORTED } from '../../shared/agent-report-limits.ts';
import type { Acks, LeaseActivity, UnknownMacs } from '../../shared/agent-report.ts';
import { GuestRecord } from '../pool/guest-record.ts';
import { formatMac, macToNumber, type Lease, type Leases } from '../pool/leases.ts';
import { Recent } from '../system/recent.ts';
import type { Findings } from './findings.ts';

const UNKNOWN_KEPT_MS = 60 * 60_000;
const SINCE = new Date(performance.timeOrigin).toISOString();

/** By the wall clock as it is now, so that a packet need not read that clock too. */
function timeOf(at: number): string {
  return new Date(Date.now() - Math.floor(performance.now() - at)).toISOString();
}

export class Activity {
  readonly #pool: { readonly leases: Leases };
  readonly #findings: Findings;
  readonly #records = new Map<number, GuestRecord>();
  readonly #unknown = new Recent<number, { asked: string; askedAt: number; count: number }>(
    MOST_REPORTED,
    UNKNOWN_KEPT_MS,
  );

  constructor(pool: { readonly leases: Leases }, findings: Findings) {
    this.#pool = pool;
    this.#findings = findings;
  }

  /** For the caller to fill in. Only a MAC with a lease has one, which bounds their number. */
  recordOf(mac: number, lease: Lease): GuestRecord {
    if (lease.record) return lease.record;
    lease.record = this.#records.get(mac) ?? new GuestRecord();
    this.#records.set(mac, lease.record);
    return lease.record;
  }

  /** Call at each ACK of a guest's own address, once its record has the request. */
  acked(mac: number, record: GuestRecord, address: Ipv4, leaseSeconds: number): void {
    this.#findings.otherServers.delete(mac);
    if (record.acked !== address) this.#findings.acked.set(mac, address);
    record.acked = address;
    record.ackedAt = record.askedAt;
    record.leaseSeconds = leaseSeconds;
  }

  unknownAsked(mac: number, asked: string): void {
    const count = (this.#unknown.get(mac)?.count ?? 0) + 1;
    this.#unknown.set(mac, { asked, askedAt: performance.now(), count });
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

  reportUnknown(): UnknownMacs {
    const macs = this.#unknown
      .list()
      .filter(({ key }) => !this.#pool.leases.has(key))
      .map(({ key, value: { asked, askedAt, count } }) => ({
        mac: formatMac(key),
        time: timeOf(askedAt),
        asked,
        count,
      }));
    return { since: SINCE, macs: macs.reverse() };
  }

  reportAcks(): Acks {
    const acks = [...this.#records]
      .filter(([, { acked }]) => acked !== 0)
      .map(([mac, { acked, ackedAt, leaseSeconds }]) => ({
        mac: formatMac(mac),
        address: formatIpv4(ipv4(acked)),
        time: timeOf(ackedAt),
        leaseSeconds,
      }));
    return { since: SINCE, acks };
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
      since: SINCE,
      last: record?.asked ? describe(record) : undefined,
    };
  }
}

function describe(record: GuestRecord): LeaseActivity['last'] {
  const { asked, askedAt, askedFor, answered, dropped } = record;
  const requested = askedFor ? formatIpv4(ipv4(askedFor)) : undefined;
  return { time: timeOf(askedAt), asked, requested, answered, dropped };
}
