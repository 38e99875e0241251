// dnsmasq's `dhcp-host` lines, by dnsmasq(8). Their fields come in any order, and are told by shape.
import { appendTo } from '../../shared/multimap.ts';
import { isAddress, looksLikeIpv6, readMac, whyUnidentified, type Entry } from './entry.ts';
import type { Source, Token } from './source.ts';

export const DNSMASQ_LINE =
  /^[ \t]*(?:(?:dhcp-(?:host|hostsfile|hostsdir|range|option)|conf-file|conf-dir)[ \t]*=|read-ethers)/m;

const LEASE_TIME = /^(?:\d+[smhdw]?|infinite)$/i;
/** Fields that do not bear on who gets which address. */
const IRRELEVANT = /^(?:set:|net:|id:\*$|$)/i;
/** Editors' backups, which dnsmasq passes over in a directory. */
const LEFTOVER = /^\.|~$|^#.*#$/;

const isIpv4 = (text: string) => !looksLikeIpv6(text) && isAddress(text);
const isIpv6 = (text: string) => looksLikeIpv6(text) && isAddress(text);

class Reader {
  readonly entries: Entry[] = [];
  /** Where a host has no address of a family, dnsmasq gives it the one that its name has in these. */
  readonly addressesByName = new Map<string, string[]>();

  readConfig(source: Source): void {
    for (const { text, place } of linesOf(source)) {
      const [option = '', ...rest] = text.split('=');
      const fields = fieldsOf(rest.join('='));
      const [path = '', ...suffixes] = fields;
      const include = (named: string) =>
        source.include({ text: named, place }, this.entries, (name) => isLoaded(name, suffixes));
      switch (option.trim()) {
        case 'dhcp-host':
          this.entries.push(hostOf(place, fields));
          break;
        case 'conf-file':
        case 'conf-dir':
          for (const file of include(path)) this.readConfig(file);
          break;
        case 'dhcp-hostsfile':
        case 'dhcp-hostsdir':
          for (const file of include(path)) this.readHosts(file);
          break;
        case 'read-ethers':
          for (const file of include('/etc/ethers')) this.readHosts(file, wordsOf);
          break;
        case 'addn-hosts':
        case 'hostsdir':
          for (const file of include(path)) {
            for (const line of linesOf(file)) this.#learnNames(wordsOf(line.text));
          }
          break;
        case 'host-record':
          this.#learnNames(fields);
      }
    }
  }

  readHosts(source: Source, split = fieldsOf): void {
    for (const { text, place } of linesOf(source)) this.entries.push(hostOf(place, split(text)));
  }

  #learnNames(words: string[]): void {
    for (const address of [words.find(isIpv4), words.find(isIpv6)]) {
      if (!address) continue;
      for (const name of words) appendTo(this.addressesByName, name.toLowerCase(), address);
    }
  }
}

/** A `hosts` file has only what follows `dhcp-host=`, as for `dhcp-hostsfile`. */
export function readDnsmasq(source: Source, kind: 'config' | 'hosts'): Entry[] {
  const reader = new Reader();
  if (kind === 'config') reader.readConfig(source);
  else reader.readHosts(source);
  return reader.entries.map((entry) => {
    const { name, addresses } = entry;
    if (!name) return entry;
    const known = reader.addressesByName.get(name.toLowerCase()) ?? [];
    const [known4, known6] = [known.filter(isIpv4), known.filter(isIpv6)];
    const ipv4 = addresses.every(looksLikeIpv6) ? (known4[0] ? known4 : [name]) : [];
    const ipv6 = addresses.some(looksLikeIpv6) ? [] : known6;
    return { ...entry, addresses: [...addresses, ...ipv4, ...ipv6] };
  });
}

export function looksLikeHostsFile(source: Source): boolean {
  return linesOf(source).some(
    ({ text }) => text.includes(',') && fieldsOf(text).some((field) => readMac(field)),
  );
}

function linesOf(source: Source): Token[] {
  return [...source.tokens(/.+/g)]
    .map(({ text, place }) => ({ text: text.replace(/(?:^|\s)#.*/, '').trim(), place }))
    .filter(({ text }) => text !== '');
}

const fieldsOf = (text: string) => text.split(',').map((field) => field.replaceAll('"', '').trim());

const wordsOf = (text: string) => text.split(/\s+/);

/** A suffix such as `*.conf` loads only matching files, and one such as `.bak` skips them. */
function isLoaded(name: string, suffixes: string[]): boolean {
  const only = suffixes.filter((suffix) => suffix.startsWith('*'));
  return (
    !LEFTOVER.test(name) &&
    !suffixes.some((suffix) => suffix && name.endsWith(suffix)) &&
    (only.length === 0 || only.some((suffix) => name.endsWith(suffix.slice(1))))
  );
}

function hostOf(place: string, fields: string[]): Entry {
  const entry: Entry = { place, macs: [], addresses: [] };
  let hasClientId = false;
  for (const field of fields) {
    if (IRRELEVANT.test(field) || LEASE_TIME.test(field)) continue;
    if (field === 'ignore') entry.obstacle = 'dnsmasq ignores this host';
    else if (/^id:/i.test(field)) hasClientId = true;
    else if (field.startsWith('tag:')) entry.obstacle = `it applies only with ${field}`;
    else if (field.startsWith('[')) entry.addresses.push(field);
    // A leading `01-` is the hardware type, Ethernet.
    else if (field.includes(':')) entry.macs.push(field.replace(/^0?1-/, ''));
    else if (field.split('-').length === 6 && readMac(field)) entry.macs.push(field);
    else if (/^[\d.]+$/.test(field)) entry.addresses.push(field);
    else entry.name = field;
  }
  if (entry.macs.some((mac) => mac.includes('*'))) entry.obstacle ??= 'its MAC has a wildcard';
  if (hasClientId && entry.macs.length === 0) entry.obstacle ??= whyUnidentified(entry);
  return entry;
}
