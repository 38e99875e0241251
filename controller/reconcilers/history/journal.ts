// Who has held a pool's addresses during this term, from one stored allocation to the next.
import type { Ipv4 } from '../../../shared/address.ts';
import { IPV4 } from '../../../shared/ipam/family.ts';
import type { Holding } from '../../../shared/ipam/holdings.ts';
import type { Logger } from '../../../shared/log.ts';
import type { Tenure } from '../../../shared/resources/history.ts';
import type { Stored } from '../../cluster/published.ts';

export type Holder = Pick<Tenure, 'vm' | 'mac'>;
type Seen = Pick<Stored, 'holdings' | 'outcomes'>;

/** A stopped VM may have no MAC, and a MAC whose config is gone has no VM. Neither is a change of hands. */
export function isSameHolder(a: Holder, b: Holder): boolean {
  if (a.vm && b.vm) return a.vm === b.vm && (!a.mac || !b.mac || a.mac === b.mac);
  return a.mac !== undefined && a.mac === b.mac;
}

function holderOf({ claim, hold, guest, mac }: Holding<Ipv4>): Holder {
  return { vm: claim?.vm ?? hold?.vm ?? guest?.vm, mac };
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
    return [...this.#ended, ...this.#held.values()];
  }

  /** Call once the record has what `tenures` returned. */
  stored(tenures: Tenure[]): void {
    const done = new Set(tenures.filter(({ to }) => to));
    this.#ended = this.#ended.filter((tenure) => !done.has(tenure));
  }

  /** Logs each change, and tells whether there is anything new to store. */
  observe(seen: Seen, time: string): boolean {
    let changed = this.#isFirst;
    if (this.#isFirst) this.#recall(seen, time);
    this.#isFirst = false;

    for (const [address, tenure] of this.#held) {
      const holding = seen.holdings.get(address);
      if (holding && isSameHolder(tenure, holderOf(holding))) continue;
      this.#ended.push({ ...tenure, to: time });
      const next = holding && holderOf(holding);
      if (next?.vm && next.vm === tenure.vm) {
        this.#held.set(address, { ip: tenure.ip, ...next, from: time });
        this.#say({ ...tenure, ...next }, 'an address follows its VM to another MAC');
      } else {
        this.#held.delete(address);
        this.#say(tenure, 'released an address');
      }
      changed = true;
    }
    for (const [address, holding] of seen.holdings) {
      const [known, { vm, mac }] = [this.#held.get(address), holderOf(holding)];
      const isNews = (vm && !known?.vm) || (mac && !known?.mac);
      if (!isNews) continue;
      const tenure = known
        ? { ...known, vm: known.vm ?? vm, mac: known.mac ?? mac }
        : { ip: IPV4.format(address), vm, mac, from: time };
      this.#held.set(address, tenure);
      if (!known) this.#say(tenure, 'allocated an address');
      changed = true;
    }
    this.#ended.splice(0, this.#ended.length - MOST_UNSTORED);
    return changed;
  }

  /** What was held before the term's first allocation: all but what a claim does not show yet. */
  #recall({ holdings, outcomes }: Seen, from: string): void {
    const recall = (address: Ipv4, { vm, mac }: Holder) =>
      this.#held.set(address, { ip: IPV4.format(address), vm, mac, from, earlier: true });
    for (const [address, holding] of holdings) {
      const holder = holderOf(holding);
      if (!holding.claim && (holder.vm ?? holder.mac)) recall(address, holder);
    }
    for (const { claim } of outcomes.values()) {
      if (claim.shown !== undefined) recall(claim.shown, { vm: claim.vm, mac: claim.shownMac });
    }
  }

  #say({ ip, vm, mac }: Tenure, message: string): void {
    this.#log.info({ address: ip, vm, mac }, message);
  }
}
