// The ledger, turned round: from a MAC to its address.
import { parseIpv4, parseMac, type Ipv4, type Mac } from '../shared/address.ts';
import { quote, type Link } from '../shared/pool/addressing.ts';
import { EXCLUDED, RESERVED, type Ipv4Status } from '../shared/resources/ippool.ts';
import { isNeighbour, type Verdict } from './dhcp/decide.ts';
import type { RequestType } from './dhcp/protocol.ts';

/** The latest message from a guest, and what came of it. */
export interface Activity {
  epochMs: number;
  asked: RequestType;
  requested: Ipv4 | undefined;
  verdict: Verdict;
}

export interface Lease {
  address: Ipv4;
  hostname: string | undefined;
  /** Kept on the lease, so that there are never more records than leases. */
  activity: Activity | undefined;
}

/** By MAC as a number. Client ids play no part, because cloned VMs share them. */
export type Leases = ReadonlyMap<number, Lease>;

export function macToNumber(mac: Mac): number {
  return Number.parseInt(mac.replaceAll(':', ''), 16);
}

export function formatMac(chaddr: number): string {
  return chaddr
    .toString(16)
    .padStart(12, '0')
    .replace(/(..)(?!$)/g, '$1:');
}

const HOSTNAME = /^[\w.-]{1,253}$/;

/** An entry that cannot be served is left out and listed. Activity carries over from `before`. */
export function readLeases(
  { allocated = {}, hostnames = {} }: Ipv4Status,
  link: Link,
  before: Leases,
): { leases: Leases; problems: string[] } {
  const leases = new Map<number, Lease>();
  const problems: string[] = [];
  for (const key in allocated) {
    const holder = allocated[key] ?? '';
    if (holder === EXCLUDED || holder === RESERVED) continue;
    const address = parseIpv4(key);
    const mac = parseMac(holder);
    if (address === undefined || !isNeighbour(link, address)) {
      problems.push(
        `allocated ${quote(key)} is not an address that a guest on the subnet can have`,
      );
      continue;
    }
    if (!mac) {
      problems.push(`allocated ${key}: ${quote(holder)} is not a MAC address`);
      continue;
    }

    const chaddr = macToNumber(mac);
    const rival = leases.get(chaddr);
    if (rival) problems.push(`allocated has ${mac} more than once; its lowest address is served`);
    if (rival && rival.address < address) continue;

    const name = hostnames[key];
    const hostname = name !== undefined && HOSTNAME.test(name) ? name : undefined;
    if (name && !hostname) problems.push(`hostnames ${key}: ${quote(name)} is not a host name`);
    leases.set(chaddr, { address, hostname, activity: before.get(chaddr)?.activity });
  }
  return { leases, problems };
}
