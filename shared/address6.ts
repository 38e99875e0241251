import { isIPv6 } from 'node:net';
import ipaddr from 'ipaddr.js';

/** An IPv6 address as an unsigned 128-bit number. */
export type Ipv6 = bigint & { readonly brand: 'Ipv6' };

export interface Subnet6 {
  readonly first: Ipv6;
  readonly last: Ipv6;
  readonly prefixLength: number;
}

export function ipv6(value: bigint): Ipv6 {
  return BigInt.asUintN(128, value) as Ipv6;
}

/** The position of each 16-bit group in an address, first group first. */
const GROUP_SHIFTS = [112n, 96n, 80n, 64n, 48n, 32n, 16n, 0n];

/** Takes any spelling, but no zone such as `%eth0`. */
export function parseIpv6(text: string): Ipv6 | undefined {
  // ipaddr.js alone would also take hexadecimal and octal numbers in a dotted ending.
  if (!isIPv6(text) || text.includes('%')) return undefined;
  // Without the leading zero, ipaddr.js reads `::1.2.3.4` as `::ffff:1.2.3.4`.
  const { parts } = ipaddr.IPv6.parse(/^::\d+\./.test(text) ? `0${text}` : text);
  return ipv6(parts.reduce((value, group) => (value << 16n) | BigInt(group), 0n));
}

export function formatIpv6(ip: Ipv6): string {
  const groups = GROUP_SHIFTS.map((shift) => Number((ip >> shift) & 0xffffn));
  return new ipaddr.IPv6(groups).toRFC5952String();
}

/** All 32 digits. */
export function hexOf(ip: Ipv6): string {
  return ip.toString(16).padStart(32, '0');
}

/** Host bits may be set: `fd00::1/64` reads as `fd00::/64`. */
export function parseSubnet6(text: string): Subnet6 | undefined {
  const [, address = '', length] = /^([^/]+)\/(0|[1-9]\d{0,2})$/.exec(text) ?? [];
  const [ip, prefixLength] = [parseIpv6(address), Number(length)];
  if (ip === undefined || prefixLength > 128) return undefined;
  const hostBits = (1n << BigInt(128 - prefixLength)) - 1n;
  return { first: ipv6(ip & ~hostBits), last: ipv6(ip | hostBits), prefixLength };
}

export function formatSubnet6({ first, prefixLength }: Subnet6): string {
  return `${formatIpv6(first)}/${prefixLength}`;
}
