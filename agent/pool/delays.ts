// A request waits for one of two reasons: this replica's ledger is stale, or the API has to confirm that it
// is not. The reply is decided after the wait, so that it reflects any change of the ledger meanwhile.
import type { PoolSource } from './source.ts';

/** Long enough for a busy current replica to answer first; far below any client's retry time. */
export const DEFERRAL_MS = 200;
const MAX_DEFERRED = 4_096;
const MAX_AWAITING_CONFIRMATION = 1_024;

export class Delays<PendingRequest> {
  readonly #source: Pick<PoolSource, 'confirm'>;
  #deferred = 0;
  #awaitingConfirmation = 0;

  constructor(source: Pick<PoolSource, 'confirm'>) {
    this.#source = source;
  }

  /** Lets a current replica answer first. Returns false, and does nothing, if too many wait. */
  defer(pending: PendingRequest, answer: (pending: PendingRequest) => void): boolean {
    if (this.#deferred >= MAX_DEFERRED) return false;
    this.#deferred++;
    setTimeout(() => {
      this.#deferred--;
      answer(pending);
    }, DEFERRAL_MS);
    return true;
  }

  /**
   * A replica that has just been cut off from the API still counts as current, and would take away an
   * address that the other has rightly given. So that needs a check made after the request.
   */
  confirm(
    pending: PendingRequest,
    answer: (pending: PendingRequest, confirmed: boolean) => void,
  ): void {
    if (this.#awaitingConfirmation >= MAX_AWAITING_CONFIRMATION) return answer(pending, false);
    this.#awaitingConfirmation++;
    void this.#source.confirm().then((confirmed) => {
      this.#awaitingConfirmation--;
      answer(pending, confirmed);
    });
  }
}
