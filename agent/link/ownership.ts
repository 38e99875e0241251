// Decides whether this replica should answer ARP for the server address: yes if it is the named
// one, and otherwise only while nobody else does. For a moment there may be two owners, or none.
import { sleep } from '../../shared/clock.ts';
import { messageOf } from '../../shared/errors.ts';
import type { Logger } from '../../shared/log.ts';
import { Wakeup } from '../system/wakeup.ts';
import type { Arp } from './arp.ts';

export interface OwnershipOptions {
  arp: Arp;
  isNamed: () => boolean;
  onChange: () => void;
  log: Logger;
}

/** With the second that a probe waits, a dead owner is replaced within 3 s. */
const SHORTEST_PAUSE_MS = 1_000;
const JITTER_MS = 900;
/** A standby answers ARP for a moment as it binds, so an owner asks twice before it gives way. */
const CONFIRM_AFTER_MS = 500;

/** The early repeats reach guests that heard the old owner before it gave way. */
const EARLY_ANNOUNCEMENTS = 4;
const EARLY_ANNOUNCEMENT_PAUSE_MS = 1_000;
/** The later ones undo the claim of a replica that lost a probe, or was cut off from the VLAN. */
const ANNOUNCEMENT_PAUSE_MS = 30_000;

export class Ownership {
  readonly #options: OwnershipOptions;
  readonly #probeNow = new Wakeup();
  readonly #announceNow = new Wakeup();
  #wanted: boolean;
  #named: boolean;
  #holding = false;
  #announced = 0;
  #warned = false;

  constructor(options: OwnershipOptions) {
    this.#options = options;
    this.#wanted = this.#named = options.isNamed();
  }

  /** Whether this replica should be the owner. */
  get wanted(): boolean {
    return this.#wanted;
  }

  /** Call when the name may have moved. */
  reconsider(): void {
    const named = this.#options.isNamed();
    if (named) this.#want(true);
    else if (this.#named) this.#probeNow.wake();
    this.#named = named;
  }

  /** Call when the kernel starts or stops answering ARP. */
  holding(holding: boolean): void {
    this.#holding = holding;
    this.#announced = 0;
    this.#announceNow.wake();
  }

  async run(signal: AbortSignal): Promise<void> {
    await Promise.all([this.#keepProbing(signal), this.#keepAnnouncing(signal)]);
  }

  async #keepProbing(signal: AbortSignal): Promise<void> {
    const { arp, isNamed } = this.#options;
    const probe = async () => !isNamed() && this.#attempt(arp.probe(signal), signal);
    while (!signal.aborted) {
      let answered = await probe();
      if (answered && this.#wanted) {
        await sleep(CONFIRM_AFTER_MS, signal);
        answered = await probe();
      }
      // A probe that failed says nothing, so the role stays.
      if (isNamed()) this.#want(true);
      else if (answered !== undefined) this.#want(!answered);
      // An owner starts earlier, so that it too decides within 3 s.
      const pause = SHORTEST_PAUSE_MS - (this.#wanted ? CONFIRM_AFTER_MS : 0);
      await this.#probeNow.wait(pause + Math.random() * JITTER_MS, signal);
    }
  }

  async #keepAnnouncing(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      if (this.#holding && this.#wanted) {
        this.#announced++;
        // Not awaited: arping lingers for a second, and a change of role must not wait for that.
        void this.#attempt(this.#options.arp.announce(signal), signal);
      }
      const early = this.#holding && this.#announced < EARLY_ANNOUNCEMENTS;
      const pause = early ? EARLY_ANNOUNCEMENT_PAUSE_MS : ANNOUNCEMENT_PAUSE_MS;
      await this.#announceNow.wait(pause, signal);
    }
  }

  #want(wanted: boolean): void {
    if (wanted === this.#wanted) return;
    this.#wanted = wanted;
    this.#options.onChange();
  }

  async #attempt<T>(work: Promise<T>, signal: AbortSignal): Promise<T | undefined> {
    try {
      const result = await work;
      this.#warned = false;
      return result;
    } catch (error) {
      if (!this.#warned && !signal.aborted) {
        this.#options.log.warn(`cannot use ARP: ${messageOf(error)}`);
      }
      this.#warned = true;
      return undefined;
    }
  }
}
