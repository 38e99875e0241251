// Who has held a pool's addresses during this term, from one stored allocation to the next.
import type { Ipv4 } from '../../../shared/address.ts';
import { IPV4 } from '../../../shared/ipam/family.ts';
import { vmOf } from '../../../shared/ipam/holdings.ts';
import type { Logger } from '../../../shared/log.ts';
import type { Tenure } from '../../../shared/resources/history.ts';
import type { Published } from '../../cluster/published.ts';

export type Holder = Pick<Tenure, 'vm' | 'mac'>;
type Seen = Pick<Published, 'holdings' | 'outcomes'> & Partial<Pick<Published, 'revised'>>;

/** A stopped VM may have no MAC, and a MAC whose config is gone has no VM. Neither is a change of hands. */
export function isSameHolder(a: Holder, b: Holder): boolean {
  if (a.vm && b.vm) return a.vm === b.vm && (!a.mac || !b.mac || a.mac === b.mac);
  return a.mac !== undefined && a.mac === b.mac;
}

/** If the record cannot be written for long, this keeps the wait from filling the memory. */
const MOST_UNSTORED = 25_000;

export class Journal {
  readonly #held = new Map<Ipv4, Tenure>();
  #ended: Tenure[] = [];
  #isFirst = true;
  readonly #log: Logger;

  constructor(log: Logger) {
    this.#log = log;
  }

  /** Those that have ended and are not stored yet, oldest first, and then those that last. */
  tenures(): Tenure[] {
    return [...this.#ended, ...this.#held.values()].filter(({ vm, mac }) => vm ?? mac);
  }

  /** Call once the record has what `tenures` returned. */
  stored(tenures: Tenure[]): void {
    const done = new Set(tenures.filter(({ to }) => to));
    this.#ended = this.#ended.filter((tenure) => !done.has(tenure));
  }

  /** Logs each change, and tells whether there is anything new to store. */
  observe(seen: Seen, time: string): boolean {
    let changed = this.#isFirst;
    const addresses = (this.#isFirst ? undefined : seen.revised) ?? seen.holdings.keys();
    if (this.#isFirst) this.#recall(seen, time);
    this.#isFirst = false;

    for (const address of addresses) {
      const holding = seen.holdings.get(address);
      if (holding && this.#follow(address, { vm: vmOf(holding), mac: holding.mac }, time))
        changed = true;
    }
    if (this.#held.size > seen.holdings.size) {
      for (const address of this.#held.keys()) {
        if (!seen.holdings.has(address)) this.#end(address, time);
      }
      changed = true;
    }
    this.#ended.splice(0, this.#ended.length - MOST_UNSTORED);
    return changed;
  }

  /** Whether the record has to change. */
  #follow(address: Ipv4, holder: Holder, time: string): boolean {
    const known = this.#held.get(address);
    if (known && isSameHolder(known, holder)) {
      const { vm = holder.vm, mac = holder.mac } = known;
      if (vm === known.vm && mac === known.mac) return false;
      this.#held.set(address, { ...known, vm, mac });
      return true;
    }
    const tenure = { ip: IPV4.format(address), ...holder, from: time };
    if (known?.vm && known.vm === holder.vm) {
      this.#ended.push({ ...known, to: time });
      this.#say(tenure, 'an address follows its VM to another MAC');
    } else {
      this.#end(address, time);
      this.#say(tenure, 'allocated an address');
    }
    this.#held.set(address, tenure);
    return true;
  }

  #end(address: Ipv4, to: string): void {
    const tenure = this.#held.get(address);
    if (!tenure) return;
    this.#held.delete(address);
    this.#ended.push({ ...tenure, to });
    this.#say(tenure, 'released an address');
  }

  /** What was held before the term's first allocation: all but what a claim does not show yet. */
  #recall({ holdings, outcomes }: Seen, from: string): void {
    const recall = (address: Ipv4, { vm, mac }: Holder) =>
      this.#held.set(address, { ip: IPV4.format(address), vm, mac, from, earlier: true });
    for (const [address, holding] of holdings) {
      if (!holding.claim) recall(address, { vm: vmOf(holding), mac: holding.mac });
    }
    for (const { claim } of outcomes.values()) {
      if (claim.shown !== undefined) recall(claim.shown, { vm: claim.vm, mac: claim.shownMac });
    }
  }

  #say({ ip, vm, mac }: Tenure, message: string): void {
    this.#log.info({ address: ip, vm, mac }, message);
  }
}
