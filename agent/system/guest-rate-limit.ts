// Keeps one guest from filling the VLAN with replies, and so from starving the others.

/** These limits are twice what a guest may need, because packets bunch up while the agent is busy. */
const PER_SECOND = 200;
const BURST = 400;

const COST_MS = 1_000 / PER_SECOND;

/** When a MAC will have paid for what it has sent. */
export interface Debts {
  leasingPaidAt: number;
  /** Any program on a guest can ask for the options, and that must not cost the guest its lease. */
  informingPaidAt: number;
}

/**
 * Adds a request to its MAC's debts, unless those are too high for it to be answered. `share` is the
 * part of the usual cost that it bears.
 */
export function charge(debts: Debts, informing: boolean, now: number, share = 1): boolean {
  const from = Math.max(informing ? debts.informingPaidAt : debts.leasingPaidAt, now);
  if (from - now >= BURST * COST_MS) return false;
  const paidAt = from + COST_MS * share;
  if (informing) debts.informingPaidAt = paidAt;
  else debts.leasingPaidAt = paidAt;
  return true;
}
