// With a pool file there is no controller to put the reservations by MAC into the ledger.
import { formatIpv4, parseMac, type Ipv4, type Mac } from '../../shared/address.ts';
import { checked } from '../../shared/checks/pool.ts';
import { ownerOf, type Reservation } from '../../shared/ipam/reservations.ts';
import type { IPPool } from '../../shared/resources/ippool.ts';

/** A reservation moves its own MAC, and takes no address from another that the file lists. */
export function withReservations(pool: IPPool): IPPool {
  const { byMac } = checked(pool).reservations;
  if (byMac.size === 0) return pool;
  const stored = pool.status?.ipv4;
  const [allocated, hostnames] = [{ ...stored?.allocated }, { ...stored?.hostnames }];

  const listedAt = new Map<Mac, string>();
  for (const [ip, value] of Object.entries(allocated)) {
    const mac = parseMac(value);
    if (mac && byMac.has(mac)) listedAt.set(mac, ip);
  }
  const waitingReservations = [];
  for (const [mac, reservation] of byMac) {
    const [ip, before] = [formatIpv4(reservation.address), listedAt.get(mac)];
    const holder = parseMac(allocated[ip] ?? '');
    if (holder && holder !== mac) {
      waitingReservations.push({ ip, message: whyWaiting(reservation, holder) });
      continue;
    }
    if (before) Reflect.deleteProperty(allocated, before);
    allocated[ip] = mac;
    if (reservation.name) hostnames[ip] = reservation.name;
  }
  const ipv4 = { ...stored, allocated, hostnames, waitingReservations };
  return { ...pool, status: { ...pool.status, ipv4 } };
}

function whyWaiting(reservation: Reservation<Ipv4>, holder: Mac): string {
  const ip = formatIpv4(reservation.address);
  return `the reservation for ${ownerOf(reservation)} waits: allocated gives ${ip} to ${holder}`;
}
