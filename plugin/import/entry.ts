// What every format is read into: one entry for each host, with its values still as written.
import { parseIpv4, parseMac, type Ipv4, type Mac } from '../../shared/address.ts';

export interface Entry {
  /** As `FILE:LINE`. */
  place: string;
  macs: string[];
  /** Addresses, or DNS names that stand for them. */
  addresses: string[];
  name?: string;
  /** As `NS/NAME`, with its interface. Only our own export has these. */
  vm?: string;
  interface?: string;
  /** Why it cannot be imported, whatever the pool. */
  obstacle?: string;
}

export const BY_CLIENT_ID = 'it is known by a client ID, and not by a MAC';

/** For a part of the list that is elsewhere, so that nobody takes the import for complete. */
export function notRead(place: string, what: string, why: string): Entry {
  return { place, macs: [], addresses: [], obstacle: `${what} was not read: ${why}` };
}

/** Also takes bytes with no leading zero, with spaces between, or with nothing between. */
export function readMac(text: string): Mac | undefined {
  const bytes = text.split(/[-: ]/);
  const digits =
    bytes.length === 6 && !bytes.includes('')
      ? bytes.map((byte) => byte.padStart(2, '0')).join('')
      : text.replaceAll(/(?<=^\w{4}|^\w{4}[-.]\w{4}|^\w{6})[-.]/g, '');
  return digits.length === 12 ? parseMac(digits.replaceAll(/..(?!$)/g, '$&:')) : undefined;
}

/** Leading zeros are padding, as dhcpd reads them, and a prefix length is passed over. */
export function readAddress(text: string): Ipv4 | undefined {
  return parseIpv4(text.replace(/\/\d\d?$/, '').replaceAll(/\b0{1,2}(?=\d)/g, ''));
}

/** The DNS label nearest to a host's name; undefined if it has no Latin letter and no digit. */
export function labelOf(name: string): string | undefined {
  const host = /\s/.test(name) ? name : name.replace(/\..*/, '');
  const words = host
    .normalize('NFKD')
    .toLowerCase()
    .replaceAll('ß', 'ss')
    .replaceAll(/\p{M}/gu, '')
    .match(/[a-z0-9]+(?:-+[a-z0-9]+)*/g);
  return words?.join('-').slice(0, 63).replace(/-+$/, '');
}
