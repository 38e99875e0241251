// Keeps guests' ARP caches pointing at the owner.
import { sleep } from '../../shared/clock.ts';
import { Wakeup } from '../system/wakeup.ts';

/** The repeats reach guests that heard the old owner before it gave way. */
const BURST = 4;
const BURST_PAUSE_MS = 1_000;
/** Regular announcements repair ARP caches that another host has changed unnoticed. */
const PAUSE_MS = 30_000;

export class Announcer {
  readonly #announce: (signal: AbortSignal) => Promise<unknown>;
  readonly #wakeup = new Wakeup();
  #owner = false;
  #waiting = false;
  #due = 0;

  /** `announce` must not reject. */
  constructor(announce: (signal: AbortSignal) => Promise<unknown>) {
    this.#announce = announce;
  }

  setOwner(owner: boolean): void {
    if (owner === this.#owner) return;
    this.#owner = owner;
    this.burst();
  }

  /** Announces a few times more, if this is the owner. However often it is called, once a second. */
  burst(): void {
    this.#due = BURST;
    if (this.#waiting) this.#wakeup.wake();
  }

  async run(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      if (this.#owner) {
        this.#due--;
        // Not awaited: arping lingers for a second.
        void this.#announce(signal);
        await sleep(BURST_PAUSE_MS, signal);
      }
      this.#waiting = !this.#owner || this.#due <= 0;
      if (this.#waiting) await this.#wakeup.wait(PAUSE_MS - BURST_PAUSE_MS, signal);
      this.#waiting = false;
    }
  }
}
