// The ledger, turned round: from a MAC to its address.
import { parseIpv4, parseMac, type Ipv4, type Mac } from '../../shared/address.ts';
import { quote } from '../../shared/pool/addressing.ts';
import { EXCLUDED, RESERVED, type Ipv4Status } from '../../shared/resources/ippool.ts';
import { isNeighbour, type ServerAddress } from './server-address.ts';

/** The same object for as long as the MAC is in the ledger. */
export interface Lease {
  /** The address as the ledger has it. */
  key: string;
  address: Ipv4;
  hostname: string | undefined;
}

/** By MAC as a number. Client ids play no part, because cloned VMs share them. */
export type Leases = ReadonlyMap<number, Lease>;

const [ZERO, COLON, LETTER_A] = [0x30, 0x3a, 0x61];

/** By character, which is three times as fast as `parseInt` and runs for every lease. */
export function macToNumber(mac: Mac): number {
  let value = 0;
  for (let at = 0; at < mac.length; at++) {
    const char = mac.charCodeAt(at);
    if (char !== COLON) value = value * 16 + (char < COLON ? char - ZERO : char - LETTER_A + 10);
  }
  return value;
}

export function formatMac(chaddr: number): string {
  return chaddr
    .toString(16)
    .padStart(12, '0')
    .replace(/(..)(?!$)/g, '$1:');
}

const HOSTNAME = /^[\w.-]{1,253}$/;

/** Reuses and updates the leases in `before`. An entry that cannot be served is listed instead. */
export function readLeases(
  { allocated = {}, hostnames = {} }: Ipv4Status,
  server: ServerAddress,
  before: Leases,
): { leases: Leases; problems: string[] } {
  const leases = new Map<number, Lease>();
  const problems: string[] = [];
  for (const key in allocated) {
    const holder = allocated[key] ?? '';
    if (holder === EXCLUDED || holder === RESERVED) continue;
    const mac = parseMac(holder);
    if (!mac) {
      problems.push(`allocated ${quote(key)}: ${quote(holder)} is not a MAC address`);
      continue;
    }
    const chaddr = macToNumber(mac);
    const known = before.get(chaddr);
    // Packets wait while this runs, and parsing the addresses again would be most of the wait.
    const address = known?.key === key ? known.address : parseIpv4(key);
    if (address === undefined || !isNeighbour(server, address)) {
      problems.push(
        `allocated ${quote(key)} is not an address that a guest on the subnet can have`,
      );
      continue;
    }

    const rival = leases.get(chaddr);
    if (rival) problems.push(`allocated has ${mac} more than once; its lowest address is served`);
    if (rival && rival.address < address) continue;

    const name = hostnames[key];
    const hostname = name !== undefined && HOSTNAME.test(name) ? name : undefined;
    if (name && !hostname) problems.push(`hostnames ${key}: ${quote(name)} is not a host name`);
    const lease = known ?? { key, address, hostname };
    lease.key = key;
    lease.address = address;
    lease.hostname = hostname;
    leases.set(chaddr, lease);
  }
  return { leases, problems };
}
