// Leader election on a Lease, compatible with client-go's.
//
// Expiry is judged on the local monotonic clock, so clocks need not agree, only tick at about the
// same rate. It is not a fence: a write that was sent in time can still land late, so a leader's
// writes must also carry `resourceVersion` preconditions.
import { setMaxListeners } from 'node:events';
import { sleep } from '../clock.ts';
import { messageOf } from '../errors.ts';
import type { Logger } from '../log.ts';
import type { KubeClient } from './client.ts';
import { isConflict } from './errors.ts';
import { LEASES, type Lease } from './kinds.ts';
import type { ObjectRef } from './object.ts';

export interface Term {
  /** Aborts when the term ends. */
  signal: AbortSignal;
  /** Throws if the term is over. Unlike the signal, it is right at once after the process thaws. */
  guard: () => void;
}

export interface ElectorOptions {
  client: KubeClient;
  lease: ObjectRef;
  /** Unique to this process. */
  identity: string;
  log: Logger;
}

const DURATION_S = 15;
const RENEW_DEADLINE_MS = 10_000;
const RETRY_MS = 2_000;
const CALL_TIMEOUT_MS = 4_000;
const RELEASE_TIMEOUT_MS = 1_000;

export class Elector {
  readonly #options: ElectorOptions;
  /** The Lease as last seen, and when it was first seen so. */
  #seen: { lease: Lease; at: number } | undefined;
  #validUntil = 0;
  #lastError: string | undefined;

  constructor(options: ElectorOptions) {
    this.#options = options;
  }

  /** Runs `lead` for each term won, until aborted. `lead` must return once its term ends. */
  async run(signal: AbortSignal, lead: (term: Term) => Promise<void>): Promise<void> {
    while (!signal.aborted) {
      const started = performance.now();
      if (await this.#attempt(signal)) await this.#serveTerm(signal, lead);
      else await sleep(this.#nextAttemptIn(started), signal);
    }
    await this.#release();
  }

  async #serveTerm(stop: AbortSignal, lead: (term: Term) => Promise<void>): Promise<void> {
    const { log } = this.#options;
    const term = new AbortController();
    setMaxListeners(0, term.signal);
    const end = () => term.abort(new Error('no longer the leader'));
    const guard = () => {
      if (performance.now() >= this.#validUntil) end();
      term.signal.throwIfAborted();
    };
    if (stop.aborted) return;
    stop.addEventListener('abort', end);
    log.info({ identity: this.#options.identity }, 'leading');
    await Promise.all([
      lead({ signal: term.signal, guard }).finally(end),
      this.#keepRenewing(term.signal).finally(end),
    ]);
    stop.removeEventListener('abort', end);
    if (!stop.aborted) log.warn('the Lease was not renewed in time; following');
  }

  async #keepRenewing(signal: AbortSignal): Promise<void> {
    const left = () => this.#validUntil - performance.now();
    for (;;) {
      await sleep(Math.min(RETRY_MS, left()), signal);
      if (signal.aborted || left() <= 0) return;
      await this.#attempt(signal, Math.min(CALL_TIMEOUT_MS, left()));
    }
  }

  /** One try at taking or renewing the Lease. */
  async #attempt(signal: AbortSignal, timeoutMs = CALL_TIMEOUT_MS): Promise<boolean> {
    const { client, lease: ref, log } = this.#options;
    const options = { signal, timeoutMs };
    // The term counts from before the write, which is no later than any rival can see it.
    const started = performance.now();
    try {
      const current = await client.get(LEASES, ref, options);
      if (current) this.#observe(current);
      this.#lastError = undefined;
      if (current && !this.#isOurs(current) && this.#expiresIn() > 0) {
        this.#validUntil = 0;
        return false;
      }
      const claim = this.#claim(current);
      this.#observe(
        await (current
          ? client.update(LEASES, claim, options)
          : client.create(LEASES, claim, options)),
      );
      this.#validUntil = started + RENEW_DEADLINE_MS;
      return true;
    } catch (error) {
      const message = messageOf(error);
      const expected = signal.aborted || isConflict(error) || message === this.#lastError;
      if (!expected) log.warn({ error: message }, 'cannot reach the leader Lease');
      this.#lastError = message;
      return false;
    }
  }

  #claim(current: Lease | undefined): Lease {
    const now = microTime();
    const renewal = current && this.#isOurs(current);
    return {
      metadata: current?.metadata ?? { ...this.#options.lease },
      spec: {
        holderIdentity: this.#options.identity,
        leaseDurationSeconds: DURATION_S,
        acquireTime: renewal ? current.spec?.acquireTime : now,
        renewTime: now,
        leaseTransitions: (current?.spec?.leaseTransitions ?? 0) + (current && !renewal ? 1 : 0),
      },
    };
  }

  #observe(lease: Lease): void {
    const changed = lease.metadata.resourceVersion !== this.#seen?.lease.metadata.resourceVersion;
    if (changed) this.#seen = { lease, at: performance.now() };
  }

  #isOurs(lease: Lease): boolean {
    return lease.spec?.holderIdentity === this.#options.identity;
  }

  /** Judged by the duration that the holder stated, which may be longer than ours. */
  #expiresIn(): number {
    const spec = this.#seen?.lease.spec;
    if (!this.#seen || !spec?.holderIdentity) return 0;
    return this.#seen.at + (spec.leaseDurationSeconds ?? DURATION_S) * 1_000 - performance.now();
  }

  #nextAttemptIn(lastStarted: number): number {
    const regular = Math.max(0, lastStarted + RETRY_MS - performance.now());
    const expiry = this.#expiresIn();
    return expiry > 0 ? Math.min(regular, expiry + 1) : regular;
  }

  /** Lets a follower take over at its next try, instead of waiting for expiry. */
  async #release(): Promise<void> {
    const { client, lease: ref, log } = this.#options;
    if (!this.#seen || !this.#isOurs(this.#seen.lease)) return;
    const options = { timeoutMs: RELEASE_TIMEOUT_MS };
    try {
      // Read again, since a renewal that was cut short may have landed.
      const lease = await client.get(LEASES, ref, options);
      if (!lease || !this.#isOurs(lease)) return;
      const spec = { ...lease.spec, holderIdentity: '', leaseDurationSeconds: 1 };
      await client.update(LEASES, { ...lease, spec }, options);
    } catch (error) {
      log.warn({ error: messageOf(error) }, 'cannot release the leader Lease; it will expire');
    }
  }
}

/** The API refuses a Lease time without six decimals. */
function microTime(): string {
  return new Date().toISOString().replace('Z', '000Z');
}
