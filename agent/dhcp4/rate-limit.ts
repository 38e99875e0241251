// Keeps one guest from filling the VLAN with replies, and so from starving the others.
import type { Request } from './request.ts';

/** Twice what is promised, since packets bunch up while the agent is busy. */
const PER_SECOND = 200;
const BURST = 400;
/** A reply to a relay is a unicast, and costs the other guests far less than a broadcast. */
const RELAYED_PER_BROADCAST = 20;

const COST_MS = 1_000 / PER_SECOND;
const SWEEP_EVERY_MS = 10_000;

/** When each MAC will have paid for what it has sent. Objects, so that an update makes no garbage. */
type Debts = Map<number, { paidAt: number }>;

export class RateLimit {
  readonly #leasing: Debts = new Map();
  /** Any program on a guest can send these, and must not cost the guest its lease. */
  readonly #informing: Debts = new Map();
  #sweptAt = 0;

  /** Ask only for MACs with a lease, which bounds the memory. */
  allows({ type, chaddr, giaddr }: Request): boolean {
    if (type === 'DECLINE' || type === 'RELEASE') return true;
    const now = performance.now();
    if (now - this.#sweptAt > SWEEP_EVERY_MS) this.#sweep(now);
    const debts = type === 'INFORM' ? this.#informing : this.#leasing;
    let debt = debts.get(chaddr);
    if (!debt) debts.set(chaddr, (debt = { paidAt: now }));
    const from = Math.max(debt.paidAt, now);
    if (from - now >= BURST * COST_MS) return false;
    debt.paidAt = from + (giaddr === undefined ? COST_MS : COST_MS / RELAYED_PER_BROADCAST);
    return true;
  }

  #sweep(now: number): void {
    this.#sweptAt = now;
    for (const debts of [this.#leasing, this.#informing]) {
      debts.forEach(({ paidAt }, mac) => paidAt < now - SWEEP_EVERY_MS && debts.delete(mac));
    }
  }
}
