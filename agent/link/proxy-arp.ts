import type { Mac } from '../../shared/address.ts';

/** A host may have a few addresses. One that answers for this many is proxy ARP. */
export const PROXY_ARP_ADDRESSES = 5;

/** `answers` has a MAC once for each address that it answered for. */
export function proxiesAmong(answers: Iterable<Mac>): Set<Mac> {
  const counts = new Map<Mac, number>();
  for (const mac of answers) counts.set(mac, (counts.get(mac) ?? 0) + 1);
  return new Set(
    [...counts].filter(([, count]) => count >= PROXY_ARP_ADDRESSES).map(([mac]) => mac),
  );
}
