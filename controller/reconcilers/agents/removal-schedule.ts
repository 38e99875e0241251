// When a planned removal may happen. It remembers only within one term of leadership, and all its
// times are on the monotonic clock.
import { backoff } from '../../../shared/clock.ts';
import type { Removal } from './removals.ts';

const REPEAT = { firstMs: 1_000, longestMs: 5 * 60_000 };
const FORGET_AFTER_MS = 2 * REPEAT.longestMs;

export const blamesNode = ({ reason }: Removal) =>
  reason === 'NodeNotReady' || reason === 'NodeDeleted';

/** These removals back off, because the replacement pod may need removing for the same reason. */
const mayRepeat = ({ reason }: Removal) => reason === 'PodFailed' || reason === 'SharedNode';

const idOf = ({ pod, reason }: Removal) => `${pod.metadata.uid} ${reason}`;

/** The schedule of one pool's agents. */
export class RemovalSchedule {
  /** The time at which each delayed removal is due. */
  #delayedUntil = new Map<string, number>();
  /** Whether each removed pod was forced, by UID. The cache still shows such a pod for a moment. */
  readonly #removed = new Map<string | undefined, boolean>();
  readonly #repeats = new Map<string, { count: number; last: number }>();

  /** Replaces the previous plan, and keeps the due times of removals that are still planned. */
  planned(removals: Removal[], now: number): void {
    const before = this.#delayedUntil;
    this.#delayedUntil = new Map();
    for (const removal of removals) {
      if (removal.afterMs === undefined) continue;
      // A grace period can be cut short later.
      const until = Math.min(now + removal.afterMs, before.get(idOf(removal)) ?? Infinity);
      this.#delayedUntil.set(idOf(removal), until);
    }
    for (const uid of this.#removed.keys()) {
      if (!removals.some(({ pod }) => pod.metadata.uid === uid)) this.#removed.delete(uid);
    }
    for (const [reason, { last }] of this.#repeats) {
      if (now - last > FORGET_AFTER_MS) this.#repeats.delete(reason);
    }
  }

  isDone({ pod, force = false }: Removal): boolean {
    const forced = this.#removed.get(pod.metadata.uid);
    return forced === true || forced === force;
  }

  dueAt(removal: Removal): number {
    const repeat = this.#repeats.get(removal.reason);
    if (repeat) return repeat.last + backoff(repeat.count, REPEAT);
    return this.#delayedUntil.get(idOf(removal)) ?? -Infinity;
  }

  done(removal: Removal, now: number): void {
    this.#removed.set(removal.pod.metadata.uid, removal.force ?? false);
    if (!mayRepeat(removal)) return;
    const count = (this.#repeats.get(removal.reason)?.count ?? 0) + 1;
    this.#repeats.set(removal.reason, { count, last: now });
  }
}
