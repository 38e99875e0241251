// How a ledger's `holders` map names the holder of each lease.
//
// A value is the holder's key, and then a few marks for what cannot be derived from that key:
//
//   team-a/web/nic-1                  an interface of a VM
//   team-a/web/02:00:00:00:00:01      an entry of a config that names only a MAC
//   reservation:02:00:00:00:00:02     a reservation by MAC, for a host that has no config
//   team-a/web/nic-2,extra,host=mail,held
//
// A namespace cannot contain a colon, so a prefix such as `reservation:` is never mistaken for a VM.
import { parseMac, type Mac } from '../address.ts';

export interface HolderEntry {
  /** The holder's key. */
  holder: string;
  /** The holder no longer wants the address, but its guest may still be using it. */
  held: boolean;
  /** The VM has an earlier NIC in this pool, and the VM's plain DNS name belongs to that NIC. */
  extraNic: boolean;
  /** What `sendHostname` sends, if that is not the VM's name. */
  hostname: string | undefined;
}

/** A VM's NIC. It is known by its interface's name, or by its MAC if the config names no interface. */
export interface HolderNic {
  /** As `NS/NAME`. */
  vm: string;
  interface?: string | undefined;
  mac?: string | undefined;
}

const RESERVATION = 'reservation:';
const HOSTNAME = 'host=';

export const nicHolder = ({ vm, interface: name, mac }: HolderNic): string =>
  `${vm}/${name ?? mac ?? ''}`;

export const reservationHolder = (mac: Mac): string => RESERVATION + mac;

/** Undefined if the holder is not a VM's NIC. */
export function nicOfHolder(holder: string | undefined): (HolderNic & { mac?: Mac }) | undefined {
  const [namespace, name, nic] = holder?.split('/') ?? [];
  if (nic === undefined || namespace?.includes(':')) return undefined;
  const [vm, mac] = [`${namespace}/${name}`, nic.includes(':') ? parseMac(nic) : undefined];
  return mac ? { vm, mac } : { vm, interface: nic || undefined };
}

export const namespaceOf = (vm: string): string => vm.slice(0, vm.indexOf('/'));

/** Marks that this release does not know are ignored. */
export function parseHolderEntry(value: string): HolderEntry {
  const [holder = '', ...marks] = value.split(',');
  return {
    holder,
    held: marks.includes('held'),
    extraNic: marks.includes('extra'),
    hostname: marks.find((mark) => mark.startsWith(HOSTNAME))?.slice(HOSTNAME.length),
  };
}

export function formatHolderEntry({ holder, held, extraNic, hostname }: HolderEntry): string {
  let value = holder;
  if (extraNic) value += ',extra';
  if (hostname !== undefined) value += `,${HOSTNAME}${hostname}`;
  return held ? `${value},held` : value;
}

export const LONGEST_HOSTNAME = 63;

/** Makes any text a host name (RFC 1123 §2.1). The result is empty if no character can be used. */
export function asHostname(name = ''): string {
  return name
    .slice(0, LONGEST_HOSTNAME)
    .replace(/[^a-z0-9.-]/gi, '-')
    .replace(/^[.-]+|[.-]+$/g, '');
}

export const isHostname = (name: string): boolean => asHostname(name) === name;

/** What `sendHostname` sends to a VM whose entry has no `hostname`. It is empty for other holders. */
export function defaultHostname(holder: string | undefined): string {
  return asHostname(nicOfHolder(holder)?.vm.split('/')[1]);
}
