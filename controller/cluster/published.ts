// An allocation once the pool's status has it, and whom it concerns.
import type { Ipv4 } from '../../shared/address.ts';
import type { Allocation } from '../../shared/ipam/allocation.ts';
import type { Holding } from '../../shared/ipam/holdings.ts';
import { sameOutcome, type Outcome } from '../../shared/ipam/outcome.ts';
import type { IPPool } from '../../shared/resources/ippool.ts';
import { someOf } from '../../shared/text.ts';
import { same } from '../runtime/same.ts';
import type { PoolState } from './pool-state.ts';

export interface Stored extends Pick<Allocation<Ipv4>, 'holdings' | 'outcomes'> {
  pool: IPPool;
  state: PoolState;
}

export interface Published extends Stored {
  /** The outcomes that configs would show otherwise than those published before. */
  changed: Outcome[];
  /** Some of the instances for which addresses are kept that nobody asks for any more. */
  lingering: string;
  /** Why a later allocation could not be stored. */
  failure?: string;
}

export function publish(stored: Stored, last: Published | undefined): Published {
  const lingering = new Set<string>();
  for (const { claim, guest, hold } of stored.holdings.values()) {
    if (guest && (hold?.former || !claim?.wanted)) lingering.add(guest.vm);
  }
  const next: Published = { ...stored, changed: [], lingering: someOf([...lingering]) };
  const comparable = last && !last.failure && same(termsOf(last), termsOf(next)) ? last : undefined;
  for (const [id, outcome] of stored.outcomes) {
    const before = comparable?.outcomes.get(id);
    const alike =
      comparable &&
      before &&
      sameOutcome(outcome, before) &&
      obstacleOf(outcome, next) === obstacleOf(before, comparable);
    if (!alike) next.changed.push(outcome);
  }
  return next;
}

function termsOf({ pool: { metadata, status }, state }: Published): unknown {
  return [metadata.uid, metadata.generation, status?.ipv4 !== undefined, state.open, state.fault];
}

/** Differs whenever a config would name another as being in its way, or as having its last address. */
function obstacleOf(
  { claim, address, refusal }: Outcome,
  { holdings, lingering }: Published,
): string {
  const last = address === undefined ? (claim.shown ?? claim.remembered) : undefined;
  const outbid = last !== undefined && holdings.has(last) ? 'outbid' : '';
  switch (refusal?.reason) {
    case 'PoolExhausted':
      return outbid + lingering;
    case 'InvalidPin':
      return outbid + refusal.why;
    case 'PinTaken':
      return outbid + gistOf(holdings.get(refusal.pin));
    case 'DuplicateMac':
      return outbid + gistOf(refusal.rival);
    default:
      return outbid;
  }
}

function gistOf(holding: Holding<Ipv4> | undefined): string {
  const { claim, mac, hold, guest } = holding ?? {};
  return [claim?.id, claim?.wanted, mac, hold?.vm, hold?.former, guest?.vm].join();
}
