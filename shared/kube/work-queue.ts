// Keys that need work. A key that is added many times is worked on once; one that is added while
// being worked on is worked on again afterwards, and never by two workers at a time.
//
// Keys wait in lanes, which take turns, so that a thousand in one lane delay another's by one. Within
// a lane it is first come, first served. It keeps nothing across restarts.
import { backoff, LONGEST_TIMER_MS, type BackoffPolicy } from '../clock.ts';

const RETRY: BackoffPolicy = { firstMs: 20, longestMs: 30_000 };

export class WorkQueue {
  /** The keys that are added and not yet taken, each with the lane that it waits in. */
  readonly #due = new Map<string, string>();
  /** The due keys that are not taken, by lane. Lanes and keys are in the order of their turns. */
  readonly #ready = new Map<string, Set<string>>();
  /** The keys that are being worked on, each with the lane that it came from. */
  readonly #taken = new Map<string, string>();
  readonly #failures = new Map<string, number>();
  readonly #delayed = new Map<string, { at: number; timer: NodeJS.Timeout }>();
  readonly #idleWorkers: ((key: string | undefined) => void)[] = [];
  readonly #signal: AbortSignal;
  readonly #laneOf: (key: string) => string;
  readonly #mostPerLane: number;

  /**
   * `laneOf` is asked each time that a key is added. No more than `mostPerLane` of a lane's are
   * taken at once.
   */
  constructor(
    signal: AbortSignal,
    laneOf: (key: string) => string = () => '',
    mostPerLane = Infinity,
  ) {
    this.#signal = signal;
    this.#laneOf = laneOf;
    this.#mostPerLane = mostPerLane;
    signal.addEventListener('abort', () => {
      for (const { timer } of this.#delayed.values()) clearTimeout(timer);
      for (const wake of this.#idleWorkers.splice(0)) wake(undefined);
    });
  }

  get depth(): number {
    return this.#due.size;
  }

  add(key: string): void {
    const [was, lane] = [this.#due.get(key), this.#laneOf(key)];
    if (was === lane) return;
    if (was !== undefined) this.#leave(was, key);
    this.#due.set(key, lane);
    if (!this.#taken.has(key)) this.#makeReady(key, lane);
  }

  /** Of several delays for one key, the earliest stands. */
  addAfter(key: string, delayMs: number): void {
    const ms = Math.min(delayMs, LONGEST_TIMER_MS);
    const at = performance.now() + ms;
    const pending = this.#delayed.get(key);
    if (this.#signal.aborted || (pending && pending.at <= at)) return;
    clearTimeout(pending?.timer);
    const timer = setTimeout(() => {
      this.#delayed.delete(key);
      this.add(key);
    }, ms);
    this.#delayed.set(key, { at, timer });
  }

  /** Adds the key after a wait that doubles with each failure since `forget`. */
  retry(key: string): void {
    const failures = (this.#failures.get(key) ?? 0) + 1;
    this.#failures.set(key, failures);
    this.addAfter(key, backoff(failures, RETRY));
  }

  forget(key: string): void {
    this.#failures.delete(key);
  }

  /** The next key, which must be handed back with `done`; undefined once the signal aborts. */
  take(): Promise<string | undefined> {
    if (this.#signal.aborted) return Promise.resolve(undefined);
    return new Promise((wake) => {
      this.#idleWorkers.push(wake);
      this.#dispatch();
    });
  }

  /** The key is not taken again for `cooldownMs`, so that changes gather into one batch. */
  done(key: string, cooldownMs = 0): void {
    if (cooldownMs > 0) {
      setTimeout(() => this.done(key), cooldownMs).unref();
      return;
    }
    const lane = this.#due.get(key);
    if (!this.#taken.delete(key)) return;
    if (lane !== undefined) this.#makeReady(key, lane);
    else this.#dispatchSoon();
  }

  #leave(lane: string, key: string): void {
    const keys = this.#ready.get(lane);
    if (keys?.delete(key) && keys.size === 0) this.#ready.delete(lane);
  }

  #makeReady(key: string, lane: string): void {
    this.#ready.set(lane, (this.#ready.get(lane) ?? new Set()).add(key));
    this.#dispatchSoon();
  }

  /** Deferred, so that a burst of changes is whole before any worker looks at it. */
  #dispatchSoon(): void {
    if (this.#idleWorkers.length > 0) queueMicrotask(() => this.#dispatch());
  }

  #dispatch(): void {
    // A lane that is put back at the end comes round again in this loop.
    for (const [lane, keys] of this.#ready) {
      if (this.#isFull(lane)) continue;
      const wake = this.#idleWorkers.shift();
      if (!wake) return;
      const [key = ''] = keys;
      keys.delete(key);
      this.#ready.delete(lane);
      if (keys.size > 0) this.#ready.set(lane, keys);
      this.#due.delete(key);
      this.#taken.set(key, lane);
      wake(key);
    }
  }

  #isFull(lane: string): boolean {
    if (this.#taken.size < this.#mostPerLane) return false;
    return [...this.#taken.values()].filter((each) => each === lane).length >= this.#mostPerLane;
  }
}
