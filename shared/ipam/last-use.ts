// How long an entry stays in the ledger once no config claims it.
import type { Address } from './family.ts';
import type { Holding } from './holdings.ts';

/** For each holder in the ledger: the VM that last had a use for it, or since when none has. */
export type LastUse = ReadonlyMap<string, string | number>;

/** As a last use: the entry was only there for a reservation, and goes with it. */
export const NO_GRACE = -Infinity;

/** Long enough for the config that an entry belongs to to be restored after its pool. */
export const UNCLAIMED_GRACE_MS = 5 * 60_000;

/** What is known of the use of these holdings: each claim's VM uses its own. */
export function usesOf<A extends Address>(holdings: Iterable<Holding<A>>): Map<string, string> {
  const uses = new Map<string, string>();
  for (const { claim, mac, hold } of holdings)
    if (claim && !hold?.former) uses.set(mac ?? claim.key, claim.vm);
  return uses;
}
