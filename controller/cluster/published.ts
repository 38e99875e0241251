// An allocation once the pool's status has it, and whom it concerns.
import type { Ipv4 } from '../../shared/address.ts';
import type { Allocation } from '../../shared/ipam/allocation.ts';
import type { Holding } from '../../shared/ipam/holdings.ts';
import { sameOutcome, type Outcome } from '../../shared/ipam/outcome.ts';
import type { Revision } from '../../shared/ipam/settlement.ts';
import type { IPPool } from '../../shared/resources/ippool.ts';
import { someOf } from '../../shared/text.ts';
import { same } from '../runtime/same.ts';
import type { PoolState } from './pool-state.ts';

/** The maps have every claim. They are brought up to date in place, so only the latest is of use. */
export interface Stored extends Pick<Allocation<Ipv4>, 'holdings' | 'outcomes'> {
  pool: IPPool;
  state: PoolState;
}

export interface Published extends Stored {
  /** The addresses that may have changed hands since the one before. */
  revised: ReadonlySet<Ipv4>;
  /** The outcomes that configs would show otherwise than those published before. */
  changed: Outcome[];
  /** Some of the instances for which addresses are kept that nobody asks for any more. */
  lingering: string;
  /** How many claims wait to leave their address for a pin, or have left one that they still show. */
  moving: number;
  /** By `id`, for the claims that have one. */
  obstacles: ReadonlyMap<string, string>;
  /** Why a later allocation could not be stored. */
  failure?: string;
}

export function publish(
  stored: Stored,
  revision: Revision<Ipv4>,
  last: Published | undefined,
): Published {
  const kept = new Set<string>();
  for (const address of revision.addresses) {
    const { claim, guest, hold } = stored.holdings.get(address) ?? {};
    if (guest && (hold?.former || !claim?.wanted)) kept.add(guest.vm);
  }
  const lingering = someOf([...kept]);

  const [obstacles, changed] = [new Map<string, string>(), new Array<Outcome>()];
  for (const { now, before } of revision.outcomes) {
    const obstacle = obstacleOf(now, stored.holdings, lingering);
    if (obstacle) obstacles.set(now.claim.id, obstacle);
    const wasInTheWay = last?.obstacles.get(now.claim.id) ?? '';
    if (!before || !sameOutcome(now, before) || obstacle !== wasInTheWay) changed.push(now);
  }
  const comparable = last && !last.failure && same(termsOf(last), termsOf(stored));
  return {
    ...stored,
    revised: revision.addresses,
    changed: comparable ? changed : [...stored.outcomes.values()],
    lingering,
    moving: revision.outcomes.filter(({ now }) => isMoving(now)).length,
    obstacles,
  };
}

function isMoving({ claim: { shown }, address, refusal }: Outcome): boolean {
  if (address === undefined || shown === undefined) return false;
  return address !== shown || refusal?.reason === 'PinTaken';
}

function termsOf({ pool: { metadata, status }, state }: Stored): unknown {
  return [metadata.uid, metadata.generation, status?.ipv4 !== undefined, state.open, state.fault];
}

/** Differs whenever a config would name another as being in its way, or as having its last address. */
function obstacleOf(
  { claim, address, refusal }: Outcome,
  holdings: Stored['holdings'],
  lingering: string,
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
