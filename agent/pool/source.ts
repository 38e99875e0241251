import type { IPPool } from '../../shared/resources/ippool.ts';

/** Where the pool comes from. */
export interface PoolSource {
  /** The pool, as `NS/NAME`. */
  readonly key: string;
  readonly freshness: Freshness;
  /** Whether there is no controller, and so no other replica and no record of what the pool held. */
  readonly standalone: boolean;
  /** Whether the pool's status, which gives `ownerName`, makes this replica the owner. */
  isNamedOwner(replica: string, ownerName: string | undefined): boolean;
  /** Whether the version last handed over was the latest at some time after this call. */
  confirm(): Promise<boolean>;
  /** Hands over each version until aborted; undefined means that the pool does not exist. */
  follow(onPool: (pool: IPPool | undefined) => void, signal: AbortSignal): Promise<void>;
}

/** How long ago a replica last knew that its pool was up to date. */
export interface Freshness {
  /** Since the last contact with the API, or since the start if there has been none. */
  ageMs(): number;
  isCurrent(): boolean;
}

export const CURRENT_FOR_MS = 30_000;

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
