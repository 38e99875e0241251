// Reads a host list in whichever format it is.
import { InputError } from '../../shared/errors.ts';
import { findHeader, readCsv } from './csv.ts';
import { DHCPD_LINE, readDhcpd } from './dhcpd.ts';
import { DNSMASQ_LINE, looksLikeHostsFile, readDnsmasq } from './dnsmasq.ts';
import type { Entry } from './entry.ts';
import { looksLikeKea, readKea } from './kea.ts';
import { Source, whyUnreadable } from './source.ts';

export interface HostList {
  format: 'dnsmasq' | 'ISC dhcpd' | 'Kea' | 'CSV';
  entries: Entry[];
}

export function readHostList(path: string): HostList {
  const list = readAnyFormat(open(path));
  if (list.entries.length > 0) return list;
  throw new InputError(`${path} was read as ${list.format}, and lists no host`);
}

function open(path: string): Source {
  try {
    return new Source(path);
  } catch (error) {
    if (error instanceof InputError) throw error;
    throw new InputError(`cannot read ${path}: ${whyUnreadable(error)}`);
  }
}

function readAnyFormat(source: Source): HostList {
  const { path, text } = source;
  if (text.trim() === '') throw new InputError(`${path} is empty`);
  if (text.includes('\0')) throw new InputError(`${path} is not text; save it as CSV, in UTF-8`);
  if (looksLikeKea(source)) return { format: 'Kea', entries: readKea(source) };
  if (DNSMASQ_LINE.test(text)) return { format: 'dnsmasq', entries: readDnsmasq(source, 'config') };
  if (DHCPD_LINE.test(text)) return { format: 'ISC dhcpd', entries: readDhcpd(source) };
  const header = findHeader(source);
  if (header) return { format: 'CSV', entries: readCsv(source, header) };
  if (looksLikeHostsFile(source)) {
    return { format: 'dnsmasq', entries: readDnsmasq(source, 'hosts') };
  }
  throw new InputError(
    `${path} is not dnsmasq, ISC dhcpd or Kea configuration, nor CSV whose header names a MAC and an IP address column`,
  );
}
