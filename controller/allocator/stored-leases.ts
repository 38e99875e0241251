// A pool's stored leases, and whether the holders that its ledger names can be trusted.
import { digest } from '../../shared/digest.ts';
import { memoByFamily } from '../../shared/ipam/family.ts';
import { ledgerOf, readLeases } from '../../shared/ipam/ledger.ts';
import type { IPPool, LedgerStatus } from '../../shared/resources/ippool.ts';
import { LeaseTable } from './lease-table.ts';

/** The API server sorts a map's keys, so the digest does not depend on their order. */
export function digestOf({ allocated = {}, holders = {} }: LedgerStatus): string {
  const keys = Object.keys(allocated).sort();
  return digest(keys.map((ip) => `${ip} ${allocated[ip]} ${holders[ip] ?? ''}`).join('\n'), 16);
}

export interface StoredLeases {
  /** A lease has a holder here only if the ledger can be trusted to name it. */
  leases: LeaseTable;
  /** The ledger exists, and no other program has edited it since this release wrote it. */
  isOurs: boolean;
}

export const storedLeasesOf = memoByFamily((pool: IPPool, family): StoredLeases => {
  const stored = pool.status?.[family.name];
  const isOurs = stored !== undefined && stored.digest === digestOf(stored);
  const { leases } = ledgerOf(pool, family);
  if (isOurs && Object.keys(stored.holders ?? {}).length === leases.size)
    return { leases: new LeaseTable(family, leases.values()), isOurs };

  // The `holds` of earlier releases name holders too.
  const certain = readLeases(family, { ...stored, holders: isOurs ? stored.holders : undefined });
  const trusted = Array.from(leases.values(), (lease) => {
    const { holder, held = false } = certain.get(lease.address) ?? {};
    return { ...lease, holder, held };
  });
  return { leases: new LeaseTable(family, trusted), isOurs };
});
