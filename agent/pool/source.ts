import type { IPPool } from '../../shared/resources/ippool.ts';
import type { Freshness } from './freshness.ts';

/** Where the pool comes from. */
export interface PoolSource {
  /** The pool, as `NS/NAME`. */
  readonly key: string;
  readonly freshness: Freshness;
  /** Whether there is no controller, and so no other replica and no record of what the pool held. */
  readonly standalone: boolean;
  /** Whether a replica of this name is to be the owner, given the name in the pool's status. */
  names(replica: string, ownerName: string | undefined): boolean;
  /** Whether the version last handed over was the latest at some time after this call. */
  confirm(): Promise<boolean>;
  /** Hands over each version until aborted; undefined means that the pool does not exist. */
  follow(onPool: (pool: IPPool | undefined) => void, signal: AbortSignal): Promise<void>;
}
