import type { Logger } from '../../shared/log.ts';

const WINDOW_MS = 30_000;

/** Keeps what guests can make the agent log to a few lines per topic, however much they send. */
export class LogLimit<Topic extends string> {
  readonly #log: Logger;
  readonly #lines: number;
  readonly #seen = new Map<Topic, number>();

  /** `lines` is the number allowed per topic in 30 s. */
  constructor(log: Logger, lines: number) {
    this.#log = log;
    this.#lines = lines;
  }

  /** Ask before building the line, so that a refused one costs nothing. */
  allows(topic: Topic): boolean {
    if (this.#seen.size === 0) setTimeout(() => this.#endWindow(), WINDOW_MS).unref();
    const seen = (this.#seen.get(topic) ?? 0) + 1;
    this.#seen.set(topic, seen);
    return seen <= this.#lines;
  }

  #endWindow(): void {
    for (const [topic, seen] of this.#seen) {
      const count = seen - this.#lines;
      if (count > 0) this.#log.info({ topic, count }, 'left out similar lines in the last 30 s');
    }
    this.#seen.clear();
  }
}
