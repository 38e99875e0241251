// Writes holdings as a pool's `status.ipv4`.
import { formatIpv4, parseIpv4, parseMac, type Ipv4 } from '../address.ts';
import { timestamp } from '../kube/object.ts';
import { EXCLUDED, RESERVED, type IPPool, type Ipv4Status } from '../resources/ippool.ts';
import type { AddressPlan } from './address-plan.ts';
import { countAvailable } from './address-plan.ts';
import type { Holding } from './holdings.ts';
import { ledgerOf, releasesAfter } from './ledger.ts';
import { capacityOf, ENTRY_BYTES, holdBytes, hostnameBytes, isMarked } from './room.ts';
import type { Settled } from './settlement.ts';

export interface LedgerUpdate {
  holdings: ReadonlyMap<Ipv4, Holding<Ipv4>>;
  /** Undefined while the pool is blocked: the marks and the count of free addresses then stay. */
  plan: AddressPlan<Ipv4> | undefined;
  /** What `holdings` and the pool's ledger leave out. */
  settled: Settled<Ipv4>;
  /** Epoch milliseconds. */
  now: number;
}

/** Fields that this version does not know stay as they are. */
export function writeLedger(
  pool: IPPool,
  { holdings, plan, settled, now }: LedgerUpdate,
): Ipv4Status {
  const stored = pool.status?.ipv4;
  const ledger = ledgerOf(pool);

  const allocated = plan ? marksOf(plan) : storedMarks(pool);
  const holds = (stored?.holds ?? []).filter(({ ip }) => {
    const address = parseIpv4(ip);
    return address !== undefined && settled.has(address);
  });
  for (const [ip, { mac, hold }] of holdings) {
    const address = formatIpv4(ip);
    const asStored = mac && ledger.macAt.get(ip) === mac ? stored?.allocated?.[address] : undefined;
    allocated[address] = asStored ?? mac ?? RESERVED;
    if (hold) holds.push(hold);
  }
  const released = releasesAfter(ledger, holdings, timestamp(now));
  return {
    ...stored,
    allocated,
    holds: holds.length > 0 ? holds.sort((a, b) => (a.ip < b.ip ? -1 : 1)) : undefined,
    hostnames: pool.spec?.ipv4Config?.sendHostname ? hostnamesFor(pool, holdings, plan) : undefined,
    released: released.map(({ address, mac = '', time }) => ({
      ip: formatIpv4(address),
      mac,
      time,
    })),
    used: holdings.size + settled.size,
    available: plan ? countAvailable(plan, holdings) - settled.size : stored?.available,
  };
}

/** The pool with only the marks and these addresses in its ledger's maps. Its lists stay whole. */
export function cutLedger(
  pool: IPPool,
  addresses: Iterable<Ipv4>,
  plan: AddressPlan<Ipv4>,
): IPPool {
  const { allocated, hostnames, ...rest } = pool.status?.ipv4 ?? {};
  const keys = [...Object.keys(marksOf(plan)), ...Array.from(addresses, formatIpv4)];
  const cut = (whole: Record<string, string> | undefined) =>
    whole && Object.fromEntries(keys.flatMap((key) => (whole[key] ? [[key, whole[key]]] : [])));
  const ipv4 = { ...rest, allocated: cut(allocated), hostnames: cut(hostnames) };
  return { ...pool, status: { ...pool.status, ipv4 } };
}

function marksOf({ server, router, range, exclusions }: AddressPlan<Ipv4>): Record<string, string> {
  const marks: Record<string, string> = {};
  for (const ip of [server, router])
    if (ip !== undefined && range.has(ip)) marks[formatIpv4(ip)] = RESERVED;
  for (const { first } of exclusions.filter(isMarked)) marks[formatIpv4(first)] = EXCLUDED;
  return marks;
}

function storedMarks({ status }: IPPool): Record<string, string> {
  const held = new Set(status?.ipv4?.holds?.map(({ ip }) => ip));
  const entries = Object.entries(status?.ipv4?.allocated ?? {});
  return Object.fromEntries(entries.filter(([ip, value]) => !parseMac(value) && !held.has(ip)));
}

/** A pool that has no room for every name gets those of its lowest addresses. */
function hostnamesFor(
  pool: IPPool,
  holdings: LedgerUpdate['holdings'],
  plan: LedgerUpdate['plan'],
): Record<string, string> {
  let { bytes } = capacityOf(pool);
  for (const { hold } of holdings.values()) bytes -= ENTRY_BYTES + holdBytes(hold);
  const names: Record<string, string> = {};
  for (const [ip, { claim, mac, hold }] of [...holdings].sort(([a], [b]) => a - b)) {
    const address = formatIpv4(ip);
    const device = mac && plan?.reservations.byMac.get(mac);
    const unclaimed = device ? device.name : pool.status?.ipv4?.hostnames?.[address];
    const name = asHostname(claim?.config.spec?.vmName ?? unclaimed);
    if (!name || hold?.former) continue;
    bytes -= hostnameBytes(name);
    if (bytes < 0) break;
    names[address] = name;
  }
  return names;
}

/** RFC 1123 §2.1. A config's `vmName` may be any text. */
function asHostname(vmName = ''): string {
  return vmName
    .replace(/[^a-z0-9.-]/gi, '-')
    .slice(0, 63)
    .replace(/^[.-]+|[.-]+$/g, '');
}
