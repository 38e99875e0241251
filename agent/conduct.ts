// What a replica may do, given its role and how long ago it last knew that its pool was up to date.
import type { Role } from '../shared/agent-report.ts';
import type { Conduct } from './dhcp/decide.ts';

export interface Freshness {
  /** Since the last contact with the API, or since the start if there has been none. */
  ageMs(): number;
  isCurrent(): boolean;
}

const CURRENT_FOR_MS = 30_000;
const STANDBY_ANSWERS_FOR_MS = 5 * 60_000;

/** A pool file is the truth, not a copy of it. */
export const ALWAYS_CURRENT: Freshness = { ageMs: () => 0, isCurrent: () => true };

export class ApiContact implements Freshness {
  #at = performance.now();
  #ever = false;

  renew(): void {
    this.#at = performance.now();
    this.#ever = true;
  }

  ageMs(): number {
    return performance.now() - this.#at;
  }

  isCurrent(): boolean {
    return this.#ever && this.ageMs() <= CURRENT_FOR_MS;
  }
}

export function conductOf(role: Role, freshness: Freshness): Conduct {
  const owner = role === 'owner';
  const current = freshness.isCurrent();
  // Somebody else answers for the address, and after this long probably knows better.
  const outdated = !current && freshness.ageMs() > CURRENT_FOR_MS + STANDBY_ANSWERS_FOR_MS;
  const silent = role === 'idle' || (!owner && outdated);
  return { mayUnicast: owner, mayNak: owner && current, defers: !current && !silent, silent };
}
