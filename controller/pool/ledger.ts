// A pool's `status.ipv4`, parsed, and written back.
import { formatIpv4, parseIpv4, parseMac, type Ipv4, type Mac } from '../../shared/address.ts';
import { timestamp } from '../../shared/kube/object.ts';
import { whyNotAssignable, type Addressing } from '../../shared/pool/addressing.ts';
import { EXCLUDED, RESERVED, type IPPool, type Ipv4Status } from '../../shared/resources/ippool.ts';
import { memo } from '../memo.ts';

/** Who holds each address. */
export type Holdings = ReadonlyMap<Ipv4, Mac>;

export interface Release {
  ip: Ipv4;
  mac: Mac;
  time: string;
}

export interface Ledger {
  /** False until the first write, and after a restore that dropped the status. */
  exists: boolean;
  holdings: Holdings;
  addressOf: ReadonlyMap<Mac, Ipv4>;
  /** Oldest first. */
  released: Release[];
}

const RELEASES_KEPT = 500;

// etcd caps an object at 1.5 MB. An entry takes up to 38 bytes, and its host name up to 84 more.
const ENTRY_LIMIT = 20_000;
const ENTRY_LIMIT_WITH_HOSTNAMES = 10_000;

/** How many addresses VMs may hold. Exclusions take room in the ledger too. */
export function holdingLimit(pool: IPPool): number {
  const config = pool.spec?.ipv4Config;
  const entries = config?.sendHostname ? ENTRY_LIMIT_WITH_HOSTNAMES : ENTRY_LIMIT;
  return Math.max(0, entries - (config?.pool?.exclude?.length ?? 0));
}

export const ledgerOf = memo((pool: IPPool): Ledger => {
  const stored = pool.status?.ipv4;
  const holdings = new Map<Ipv4, Mac>();
  const addressOf = new Map<Mac, Ipv4>();
  for (const [address, holder] of Object.entries(stored?.allocated ?? {})) {
    const [ip, mac] = [parseIpv4(address), parseMac(holder)];
    if (ip === undefined || !mac) continue;
    holdings.set(ip, mac);
    addressOf.set(mac, ip);
  }
  const released = (stored?.released ?? []).flatMap((entry) => {
    const [ip, mac] = [parseIpv4(entry.ip), parseMac(entry.mac)];
    return ip !== undefined && mac ? { ip, mac, time: entry.time } : [];
  });
  return { exists: stored !== undefined, holdings, addressOf, released };
});

/** Counts without walking the range, so that a /8 costs what a /24 does. */
export function countAvailable(addressing: Addressing, holdings: Holdings): number {
  const unassignable = [...marksOf(addressing).keys()].filter((ip) => inRange(addressing, ip));
  let available = addressing.end - addressing.start + 1 - unassignable.length;
  for (const ip of holdings.keys()) if (!whyNotAssignable(addressing, ip)) available--;
  return available;
}

function inRange({ start, end }: Addressing, ip: Ipv4): boolean {
  return ip >= start && ip <= end;
}

function marksOf(addressing: Addressing): Map<Ipv4, string> {
  const marks = new Map<Ipv4, string>();
  for (const ip of [addressing.serverIP, addressing.router]) {
    if (ip !== undefined && inRange(addressing, ip)) marks.set(ip, RESERVED);
  }
  for (const ip of addressing.excluded) marks.set(ip, EXCLUDED);
  return marks;
}

/** The releases so far, then what `holdings` no longer has, less any address that is held again. */
export function releasesAfter(ledger: Ledger, holdings: Holdings, now: number): Release[] {
  const released = [...ledger.released];
  for (const [ip, mac] of ledger.holdings) {
    if (!holdings.has(ip)) released.push({ ip, mac, time: timestamp(now) });
  }
  return released.filter(({ ip }) => !holdings.has(ip)).slice(-RELEASES_KEPT);
}

export interface LedgerUpdate {
  holdings: Holdings;
  /** Undefined while the spec is invalid: the marks and the count of free addresses then stay. */
  addressing: Addressing | undefined;
  vmNameOf: (mac: Mac) => string | undefined;
  now: number;
}

export function writeLedger(pool: IPPool, update: LedgerUpdate): Ipv4Status {
  const { holdings, addressing, now } = update;
  const stored = pool.status?.ipv4;
  const ledger = ledgerOf(pool);

  const allocated: Record<string, string> = {};
  if (addressing) {
    for (const [ip, mark] of marksOf(addressing)) allocated[formatIpv4(ip)] = mark;
  } else {
    for (const [address, value] of Object.entries(stored?.allocated ?? {})) {
      if (!parseMac(value)) allocated[address] = value;
    }
  }
  for (const [ip, mac] of holdings) {
    const address = formatIpv4(ip);
    const asStored = ledger.holdings.get(ip) === mac ? stored?.allocated?.[address] : undefined;
    allocated[address] = asStored ?? mac;
  }

  return {
    allocated,
    hostnames: pool.spec?.ipv4Config?.sendHostname ? hostnamesFor(pool, update) : undefined,
    released: releasesAfter(ledger, holdings, now).map(({ ip, mac, time }) => ({
      ip: formatIpv4(ip),
      mac,
      time,
    })),
    used: holdings.size,
    available: addressing ? countAvailable(addressing, holdings) : stored?.available,
  };
}

/** A pool that was already past the limit for host names gets as many as still fit. */
function hostnamesFor(pool: IPPool, { holdings, vmNameOf }: LedgerUpdate): Record<string, string> {
  const limit = holdingLimit(pool);
  const room = limit - Math.ceil(Math.max(0, holdings.size - limit) / 2);
  const names: Record<string, string> = {};
  for (const ip of [...holdings.keys()].sort((a, b) => a - b).slice(0, Math.max(0, room))) {
    const [address, mac] = [formatIpv4(ip), holdings.get(ip)];
    const name = asHostname((mac && vmNameOf(mac)) ?? pool.status?.ipv4?.hostnames?.[address]);
    if (name) names[address] = name;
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
