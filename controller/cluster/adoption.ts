// A pool's ledger with those of the younger pools that it is about to adopt.
import { formatIpv4 } from '../../shared/address.ts';
import { heldAddresses, ledgerOf } from '../../shared/ipam/ledger.ts';
import { timestamp } from '../../shared/kube/object.ts';
import type { IPPool, Ipv4Status } from '../../shared/resources/ippool.ts';

/** Their guests still know their serverIP and router, which therefore count as edited away. */
export function withAdopted(pool: IPPool, adopted: IPPool[], now: number): IPPool {
  let ipv4 = pool.status?.ipv4;
  for (const other of adopted) {
    const theirs = other.status?.ipv4;
    if (!ipv4 || !theirs) continue;
    const held = new Set(Array.from(heldAddresses(ledgerOf(other)), formatIpv4));
    const entries = Object.entries(theirs.allocated ?? {}).filter(([ip]) => held.has(ip));
    const retired: Ipv4Status['retired'] = (['serverIP', 'router'] as const).flatMap((role) => {
      const ip = theirs[role];
      return ip ? { ip, role, time: timestamp(now) } : [];
    });
    ipv4 = {
      ...ipv4,
      allocated: { ...ipv4.allocated, ...Object.fromEntries(entries) },
      holds: [...(ipv4.holds ?? []), ...(theirs.holds ?? [])],
      retired: [...(ipv4.retired ?? []), ...(theirs.retired ?? []), ...retired],
    };
  }
  return ipv4 === pool.status?.ipv4 ? pool : { ...pool, status: { ...pool.status, ipv4 } };
}
