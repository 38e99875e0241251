// Keeps one guest from filling the VLAN with replies, and so from starving the others.
import type { Request } from './request.ts';

/** Twice what is promised, since packets bunch up while the agent is busy. */
const PER_SECOND = 200;
const BURST = 400;
/** A reply to a relay is a unicast, and costs the other guests far less than a broadcast. */
const RELAYED_PER_BROADCAST = 20;

const COST_MS = 1_000 / PER_SECOND;

/** When a MAC will have paid for what it has sent. */
export interface Debts {
  leasingPaidAt: number;
  /** Any program on a guest can send an INFORM, and that must not cost the guest its lease. */
  informingPaidAt: number;
}

/** Adds the request to its MAC's debts, unless those are too high for it to be answered. */
export function withinRate({ type, giaddr }: Request, debts: Debts, now: number): boolean {
  if (type === 'DECLINE' || type === 'RELEASE') return true;
  const from = Math.max(type === 'INFORM' ? debts.informingPaidAt : debts.leasingPaidAt, now);
  if (from - now >= BURST * COST_MS) return false;
  const paidAt = from + (giaddr === undefined ? COST_MS : COST_MS / RELAYED_PER_BROADCAST);
  if (type === 'INFORM') debts.informingPaidAt = paidAt;
  else debts.leasingPaidAt = paidAt;
  return true;
}
