// What a replica may do, given its role and how long ago it last knew that its pool was up to date.
import type { Role } from '../../shared/agent-report.ts';
import type { Attachment } from '../link/service.ts';
import { CURRENT_FOR_MS, type Freshness } from '../pool/source.ts';

/** What this replica may do at present. */
export interface Permissions {
  /** A standby may not: its ARP request would take the server address from the owner. */
  readonly mayUnicast: boolean;
  /** A NAK makes a guest drop its address, so it needs a ledger that is known to be current. */
  readonly mayNak: boolean;
  /** Whether to wait a little, so that a current replica's reply arrives first. */
  readonly defers: boolean;
  readonly silent: boolean;
}

const STANDBY_ANSWERS_FOR_MS = 5 * 60_000;

/** `peerServes` is asked only of a standby that has long been stale. */
export function permissionsOf(
  role: Role,
  freshness: Freshness,
  link: Pick<Attachment, 'peerServes'> | undefined,
): Permissions {
  const owner = role === 'owner';
  const current = freshness.isCurrent();
  // After this long, a replica that answers for the address probably knows better.
  const outdated = !current && freshness.ageMs() > CURRENT_FOR_MS + STANDBY_ANSWERS_FOR_MS;
  const silent = role === 'idle' || (!owner && outdated && link?.peerServes() === true);
  return { mayUnicast: owner, mayNak: owner && current, defers: !current && !silent, silent };
}
