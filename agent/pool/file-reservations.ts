// With a pool file there is no controller to put the reservations by MAC into the ledger.
import { parseMac } from '../../shared/address.ts';
import { checkedFamily } from '../../shared/checks/pool.ts';
import { IPV4, IPV6, type Address, type Family } from '../../shared/ipam/family.ts';
import { formatHolderEntry, reservationHolder } from '../../shared/ipam/holders.ts';
import { readLeases } from '../../shared/ipam/ledger.ts';
import { ownerOf } from '../../shared/ipam/reservations.ts';
import type { IPPool } from '../../shared/resources/ippool.ts';

/** A reservation moves its own MAC, and takes no address from another that the file lists. */
export function withReservations(pool: IPPool): IPPool {
  return withReservationsIn(withReservationsIn(pool, IPV4), IPV6);
}

function withReservationsIn<A extends Address>(pool: IPPool, family: Family<A>): IPPool {
  const { byMac } = checkedFamily(pool, family).reservations;
  if (byMac.size === 0) return pool;
  const stored = pool.status?.[family.name];
  const [allocated, holders] = [{ ...stored?.allocated }, { ...stored?.holders }];
  const leases = readLeases(family, stored, pool.status?.guests);
  const leaseOf = new Map(Array.from(leases.values(), (lease) => [lease.mac, lease]));

  const waitingReservations = [];
  for (const [mac, reservation] of byMac) {
    const ip = family.format(reservation.address);
    const holder = parseMac(allocated[ip] ?? '');
    if (holder && holder !== mac) {
      const message = `the reservation for ${ownerOf(reservation)} waits: allocated gives ${ip} to ${holder}`;
      waitingReservations.push({ ip, message });
      continue;
    }
    const before = leaseOf.get(mac);
    if (before) Reflect.deleteProperty(allocated, family.format(before.address));
    allocated[ip] = mac;
    holders[ip] = formatHolderEntry({
      holder: before?.holder ?? reservationHolder(mac),
      held: false,
      extraNic: before?.extraNic ?? false,
      hostname: reservation.name ?? leases.get(reservation.address)?.hostname,
    });
  }
  const ledger = { ...stored, allocated, holders, waitingReservations };
  return { ...pool, status: { ...pool.status, [family.name]: ledger } };
}
