import { messageOf } from '../../shared/errors.ts';
import type { Logger } from '../../shared/log.ts';

/** Warns once of work that keeps failing, and again only after it has worked in between. */
export class FailureLog {
  readonly #log: Logger;
  readonly #what: string;
  #warned = false;

  /** `what` starts the warning, as in "cannot use ARP". */
  constructor(log: Logger, what: string) {
    this.#log = log;
    this.#what = what;
  }

  failed(error: unknown): void {
    if (!this.#warned) this.#log.warn(`${this.#what}: ${messageOf(error)}`);
    this.#warned = true;
  }

  worked(): void {
    this.#warned = false;
  }

  /** Undefined if the work fails. Being aborted is no failure. */
  async attempt<T>(work: Promise<T>, signal?: AbortSignal): Promise<T | undefined> {
    try {
      const result = await work;
      this.worked();
      return result;
    } catch (error) {
      if (!signal?.aborted) this.failed(error);
      return undefined;
    }
  }
}
