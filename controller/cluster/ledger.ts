// A pool's `status.ipv4`, parsed, and written back.
import { formatIpv4, parseMac, type Ipv4, type Mac } from '../../shared/address.ts';
import { AddressPlan } from '../../shared/ipam/address-plan.ts';
import { ledgerOf, type Ledger, type Release } from '../../shared/ipam/ledger.ts';
import { timestamp } from '../../shared/kube/object.ts';
import { EXCLUDED, RESERVED, type IPPool, type Ipv4Status } from '../../shared/resources/ippool.ts';

/** Who holds each address. */
export type Holdings = ReadonlyMap<Ipv4, Mac>;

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

function countAvailable({ assignable }: AddressPlan<Ipv4>, holdings: Holdings): number {
  return assignable.size - [...holdings.keys()].filter((ip) => assignable.has(ip)).length;
}

function marksOf({ server, router, range, excluded }: AddressPlan<Ipv4>): Map<Ipv4, string> {
  const marks = new Map<Ipv4, string>();
  for (const ip of [server, router]) if (ip !== undefined && range.has(ip)) marks.set(ip, RESERVED);
  for (const ip of excluded) marks.set(ip, EXCLUDED);
  return marks;
}

/** The releases so far, then what `holdings` no longer has, less any address that is held again. */
export function releasesAfter(
  ledger: Ledger<Ipv4>,
  holdings: Holdings,
  now: number,
): Release<Ipv4>[] {
  const released = [...ledger.released];
  for (const [ip, mac] of ledger.macAt) {
    if (!holdings.has(ip)) released.push({ address: ip, mac, time: timestamp(now) });
  }
  return released.filter(({ address }) => !holdings.has(address)).slice(-RELEASES_KEPT);
}

export interface LedgerUpdate {
  holdings: Holdings;
  /** Undefined while the spec is invalid: the marks and the count of free addresses then stay. */
  plan: AddressPlan<Ipv4> | undefined;
  vmNameOf: (mac: Mac) => string | undefined;
  now: number;
}

export function writeLedger(pool: IPPool, update: LedgerUpdate): Ipv4Status {
  const { holdings, plan, now } = update;
  const stored = pool.status?.ipv4;
  const ledger = ledgerOf(pool);

  const allocated: Record<string, string> = {};
  if (plan) {
    for (const [ip, mark] of marksOf(plan)) allocated[formatIpv4(ip)] = mark;
  } else {
    for (const [address, value] of Object.entries(stored?.allocated ?? {})) {
      if (!parseMac(value)) allocated[address] = value;
    }
  }
  for (const [ip, mac] of holdings) {
    const address = formatIpv4(ip);
    const asStored = ledger.macAt.get(ip) === mac ? stored?.allocated?.[address] : undefined;
    allocated[address] = asStored ?? mac;
  }

  return {
    allocated,
    hostnames: pool.spec?.ipv4Config?.sendHostname ? hostnamesFor(pool, update) : undefined,
    released: releasesAfter(ledger, holdings, now).map(({ address, mac = '', time }) => ({
      ip: formatIpv4(address),
      mac,
      time,
    })),
    used: holdings.size,
    available: plan ? countAvailable(plan, holdings) : stored?.available,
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
