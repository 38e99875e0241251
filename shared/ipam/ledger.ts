// The one reading of a pool's ledger, for the controller, the agents and the plugin alike.
import { parseMac, type Ipv4, type Mac } from '../address.ts';
import {
  EXCLUDED,
  RESERVED,
  type GuestsStatus,
  type Hold,
  type IPPool,
  type LedgerStatus,
} from '../resources/ippool.ts';
import { quote } from '../text.ts';
import { canonical, IPV4, memoByFamily, type Address, type Family } from './family.ts';
import { nicHolder, parseHolderEntry, type HolderEntry } from './holders.ts';

/** An address that has been given to somebody. */
export interface Lease<A extends Address = Address> extends Omit<HolderEntry, 'holder'> {
  address: A;
  /** Undefined if the ledger does not say, as in one that the Go add-on wrote. */
  holder: string | undefined;
  /** The MAC that agents serve it to. Without one, `allocated` has it as `RESERVED`. */
  mac: Mac | undefined;
}

export interface Release<A extends Address> {
  address: A;
  /** Undefined if its holder had none. */
  mac: Mac | undefined;
  holder?: string | undefined;
  time: string;
}

export interface Ledger<A extends Address> {
  family: Family<A>;
  /** False until the first write, and after a restore that dropped the status. */
  exists: boolean;
  leases: ReadonlyMap<A, Lease<A>>;
  /** The addresses that are served, and to whom. */
  macAt: ReadonlyMap<A, Mac>;
  /** A MAC that is listed twice has its lowest address here. */
  addressOf: ReadonlyMap<Mac, A>;
  /** The addresses that are marked `RESERVED`. */
  reserved: ReadonlySet<A>;
  /** Who holds each address whose MAC does not tell, as when it has none and is `RESERVED`. */
  holds: ReadonlyMap<A, Hold>;
  /** Oldest first. */
  released: Release<A>[];
}

/** One key and value of `allocated`. A mark has no MAC. */
export type Entry<A extends Address> = { address: A; mac: Mac | undefined } | { problem: string };

export function readEntry<A extends Address>(
  family: Family<A>,
  key: string,
  value: string,
): Entry<A> {
  const address = family.parse(key);
  const mac = parseMac(value);
  if (!mac && value !== RESERVED && value !== EXCLUDED) {
    return { problem: `allocated ${quote(key)}: ${quote(value)} is not a MAC address` };
  }
  return address === undefined
    ? { problem: `allocated ${quote(key)} is not an address` }
    : { address, mac };
}

/** An entry that cannot be read is passed over. */
export function readLedger<A extends Address>(
  family: Family<A>,
  stored: LedgerStatus | undefined,
  guests?: GuestsStatus,
): Ledger<A> {
  const [macAt, addressOf, holds] = [
    family.newMap<Mac>(),
    new Map<Mac, A>(),
    family.newMap<Hold>(),
  ];
  const reserved = family.newSet();
  const { allocated = {} } = stored ?? {};
  for (const key in allocated) {
    const entry = readEntry(family, key, allocated[key] ?? '');
    if ('problem' in entry) continue;
    const { address, mac } = entry;
    if (allocated[key] === RESERVED) reserved.add(address);
    if (!mac) continue;
    macAt.set(address, mac);
    const other = addressOf.get(mac);
    if (other === undefined || address < other) addressOf.set(mac, address);
  }
  for (const hold of stored?.holds ?? []) {
    const address = family.parse(hold.ip);
    if (address === undefined) continue;
    if (!(hold.ip in allocated || macAt.has(address) || reserved.has(address))) continue;
    const ip = family.format(address);
    holds.set(address, ip === hold.ip ? hold : { ...hold, ip });
  }
  const released = (stored?.released ?? []).flatMap(({ ip, mac, time }) => {
    const address = family.parse(ip);
    return address === undefined ? [] : { address, mac: parseMac(mac), time };
  });
  const leases = readLeases(family, stored, guests);
  return {
    family,
    exists: stored !== undefined,
    leases,
    macAt,
    addressOf,
    reserved,
    holds,
    released,
  };
}

/**
 * Every lease, with its holder. Where `holders` lacks one, the fields of earlier releases are converted.
 * An entry that cannot be read is left out, and so is a `RESERVED` that only marks the server or router.
 */
export function readLeases<A extends Address>(
  family: Family<A>,
  { allocated = {}, holders = {}, holds = [], hostnames = {} }: LedgerStatus = {},
  { names = {} }: GuestsStatus = {},
): Map<A, Lease<A>> {
  const holdAt = new Map(holds.map((hold) => [canonical(family, hold.ip), hold]));
  const nameOf = new Map(Object.entries(names).map(([mac, name]) => [parseMac(mac), name]));
  const leases = family.newMap<Lease<A>>();
  for (const [ip, value] of Object.entries(allocated)) {
    const entry = readEntry(family, ip, value);
    if ('problem' in entry || value === EXCLUDED) continue;
    const { address, mac } = entry;
    const named = holders[ip];
    const { holder, held, extraNic, hostname } = named
      ? parseHolderEntry(named)
      : convertOldFields(
          mac,
          holdAt.get(family.format(address)),
          mac && nameOf.get(mac),
          hostnames[ip],
        );
    if (mac || holder) leases.set(address, { address, mac, holder, held, extraNic, hostname });
  }
  return leases;
}

/** `name` is from `guests.names`: `NAMESPACE/VM/INTERFACE`, followed by `/+` for an extra NIC. */
function convertOldFields(
  mac: Mac | undefined,
  hold: Hold | undefined,
  name: string | undefined,
  hostname: string | undefined,
): Omit<Lease, 'address' | 'mac'> {
  const [namespace, vm, nic, extra] = name?.split('/') ?? [];
  const holder = hold ?? (vm && { vm: `${namespace}/${vm}`, interface: nic || undefined, mac });
  return {
    holder: holder ? nicHolder(holder) : undefined,
    held: hold?.former ?? false,
    extraNic: extra !== undefined,
    hostname,
  };
}

/** Every address that a VM holds, served or not. */
export function heldAddresses<A extends Address>({ family, macAt, holds }: Ledger<A>): Set<A> {
  return family.newSet(macAt.keys(), holds.keys());
}

const RELEASES_KEPT = 500;

/** The releases so far, then what is no longer `held`, less any address that is held again. */
export function releasesAfter<A extends Address>(
  ledger: Ledger<A>,
  held: ReadonlyMap<A, unknown>,
  time: string,
): Release<A>[] {
  const released = ledger.released.filter(({ address }) => !held.has(address));
  for (const [address, mac] of ledger.macAt)
    if (!held.has(address)) released.push({ address, mac, time });
  for (const address of ledger.holds.keys()) {
    if (!held.has(address) && !ledger.macAt.has(address))
      released.push({ address, mac: undefined, time });
  }
  return released.slice(-RELEASES_KEPT);
}

type WithStatus = Pick<IPPool, 'status'>;

const ledgers = memoByFamily(({ status }: WithStatus, family) =>
  readLedger(family, status?.[family.name], status?.guests),
);

export function ledgerOf<A extends Address = Ipv4>(
  pool: WithStatus,
  family?: Family<A>,
): Ledger<NoInfer<A>>;
export function ledgerOf(pool: WithStatus, family: Family<Address> = IPV4): Ledger<Address> {
  return ledgers(pool, family);
}
