// All that the rest of ipam/ knows about an address family. Addresses are numbers, so they compare
// with `<` and serve as keys.
import { formatIpv4, ipv4, parseIpv4, parseSubnet, type Ipv4 } from '../address.ts';

export type Address = number | bigint;

export interface Range<A extends Address> {
  readonly first: A;
  readonly last: A;
}

export interface Family<A extends Address> {
  parse(text: string): A | undefined;
  /** An address, a CIDR, or `FIRST-LAST`. */
  parseRange(text: string): Range<A> | undefined;
  /** The one spelling in which an address is stored. */
  format(address: A): string;
  step(address: A, by: 1 | -1): A;
  /** How many addresses there are from one to the other, both included. */
  count(first: A, last: A): number;
}

export const IPV4: Family<Ipv4> = {
  parse: parseIpv4,
  parseRange(text) {
    const subnet = parseSubnet(text);
    if (subnet) return { first: subnet.network, last: subnet.broadcast };
    const [from = '', to = from, extra] = text.split(/ ?- ?/, 3);
    const [first, last] = [parseIpv4(from), parseIpv4(to)];
    const isRange = first !== undefined && last !== undefined && extra === undefined;
    return isRange && first <= last ? { first, last } : undefined;
  },
  format: formatIpv4,
  step: (address, by) => ipv4(address + by),
  count: (first, last) => last - first + 1,
};
