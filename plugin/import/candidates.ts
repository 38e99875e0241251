// From a list's entries to at most one address for each host, and one host for each address.
import { lookup } from 'node:dns/promises';
import { formatIpv4, formatSubnet, inSubnet, parseIpv4 } from '../../shared/address.ts';
import type { Ipv4, Mac, Subnet } from '../../shared/address.ts';
import { appendTo } from '../../shared/multimap.ts';
import { quote, someOf } from '../../shared/text.ts';
import { labelOf, readAddress, readMac, type Entry } from './entry.ts';

export interface Candidate extends Pick<Entry, 'place' | 'name' | 'vm' | 'interface'> {
  address: Ipv4;
  /** Undefined only if there is a `vm`. */
  mac: Mac | undefined;
  /** The DNS name that stood for the address. */
  resolved: string | undefined;
}

export interface Skipped {
  place: string;
  /** What the entry calls its host. */
  host: string;
  reason: string;
}

export type Names = ReadonlyMap<string, Ipv4[]>;

/** The resolver would read a bare number, in any base, as an address. */
const isDnsName = (text: string) => /^(?!0x)[\w.-]{1,253}$/i.test(text) && /[a-z]/i.test(text);

export async function resolveNames(entries: Entry[]): Promise<Names> {
  const names = entries
    .filter(({ obstacle, macs }) => !obstacle && macs.length > 0)
    .flatMap(({ addresses }) => addresses.filter(isDnsName));
  const resolving = [...new Set(names)].map(async (name) => {
    const found = await lookup(name, { family: 4, all: true }).catch(() => []);
    return [name, found.flatMap(({ address }) => parseIpv4(address) ?? [])] as const;
  });
  return new Map(await Promise.all(resolving));
}

export const holderOf = ({ mac, vm, interface: nic }: Candidate): string =>
  mac ?? [vm, nic].filter(Boolean).join(' ');

export function candidatesOf(
  entries: Entry[],
  subnet: Subnet,
  names: Names,
): { candidates: Candidate[]; skipped: Skipped[] } {
  const skipped: Skipped[] = [];
  const all = entries.flatMap((entry): Candidate | Candidate[] => {
    const { place, macs, vm, name = '' } = entry;
    const skip = (host: string, reason: string) => {
      skipped.push({ place, host, reason });
      return [];
    };
    const anonymous = macs.length === 0 && !vm && 'it has no MAC';
    const found = entry.obstacle ?? (anonymous || addressOf(entry, subnet, names));
    if (typeof found === 'string') return skip(macs[0] ?? vm ?? name, found);
    const common = { place, vm, interface: entry.interface, name: labelOf(name), ...found };
    if (macs.length === 0) return { ...common, mac: undefined };
    return macs.flatMap((text) => {
      const mac = readMac(text);
      return mac ? { ...common, mac } : skip(text, 'that is not a MAC, which has 6 bytes');
    });
  });

  const byHolder = new Map<string, Ipv4[]>();
  for (const each of all) {
    const known = byHolder.get(holderOf(each)) ?? [];
    // Two are enough to tell, and to show.
    if (known.length < 2 && !known.includes(each.address)) {
      appendTo(byHolder, holderOf(each), each.address);
    }
  }
  const byAddress = new Map<Ipv4, Candidate>();
  for (const each of all) {
    const host = holderOf(each);
    const [own = [], first] = [byHolder.get(host), byAddress.get(each.address)];
    const reason =
      own.length > 1
        ? `the list gives it two addresses, ${own.map(formatIpv4).join(' and ')}`
        : first && `${formatIpv4(each.address)} goes to ${holderOf(first)}, at ${first.place}`;
    if (reason) skipped.push({ place: each.place, host, reason });
    else byAddress.set(each.address, each);
  }
  return { candidates: [...byAddress.values()], skipped };
}

/** A host may have an address in each of several subnets. Returns why it has none in this one. */
function addressOf(
  { addresses }: Entry,
  subnet: Subnet,
  names: Names,
): Pick<Candidate, 'address' | 'resolved'> | string {
  const known = addresses.flatMap((text): Pick<Candidate, 'address' | 'resolved'>[] => {
    const address = readAddress(text);
    if (address !== undefined) return [{ address, resolved: undefined }];
    return (names.get(text) ?? []).map((each) => ({ address: each, resolved: text }));
  });
  const inside = known.find(({ address }) => inSubnet(subnet, address));
  if (inside) return inside;
  if (known.length > 0) {
    const outside = someOf(known.map(({ address }) => formatIpv4(address)));
    return `${outside} is outside ${formatSubnet(subnet)}`;
  }
  const [text] = addresses;
  if (text === undefined) return 'it has no IPv4 address';
  return isDnsName(text)
    ? `it has no address, and the name ${quote(text)} does not resolve`
    : `${quote(text)} is not an IPv4 address`;
}
