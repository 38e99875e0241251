// How long ago a replica last knew that its pool was up to date.

export interface Freshness {
  /** Since the last contact with the API, or since the start if there has been none. */
  ageMs(): number;
  isCurrent(): boolean;
}

export const CURRENT_FOR_MS = 30_000;

/** A pool file is the truth, not a copy of it. */
export const ALWAYS_CURRENT: Freshness = { ageMs: () => 0, isCurrent: () => true };

export class ApiContact implements Freshness {
  #at = performance.now();
  #ever = false;

  renew(): void {
    this.#at = performance.now();
    this.#ever = true;
  }

  ageMs(): number {
    return performance.now() - this.#at;
  }

  isCurrent(): boolean {
    return this.#ever && this.ageMs() <= CURRENT_FOR_MS;
  }
}
