import { sleep } from '../shared/clock.ts';

/** Wakes one loop early. A ring that comes while the loop is busy ends its next wait at once. */
export class Doorbell {
  #rung = new AbortController();

  ring(): void {
    this.#rung.abort();
  }

  /** Resolves at a ring, after `ms`, or when the signal aborts. */
  async wait(ms: number, signal: AbortSignal): Promise<void> {
    if (signal.aborted) return;
    const ring = () => this.ring();
    signal.addEventListener('abort', ring);
    await sleep(ms, this.#rung.signal);
    signal.removeEventListener('abort', ring);
    this.#rung = new AbortController();
  }
}
