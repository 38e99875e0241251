// When a planned removal may happen. It remembers only within one term of leadership.
import { backoff } from '../../../shared/clock.ts';
import type { Removal } from './removals.ts';

/** Nodes that fail together are marked one by one. This lets the rest be seen first. */
const NODE_SETTLE_MS = 750;
const REPEAT = { firstMs: 1_000, longestMs: 5 * 60_000 };
const FORGET_AFTER_MS = 2 * REPEAT.longestMs;

export const blamesNode = ({ reason }: Removal) =>
  reason === 'NodeNotReady' || reason === 'NodeDeleted';

/** These would loop if the replacement met the same fate. */
const mayRepeat = ({ reason }: Removal) => reason === 'PodFailed' || reason === 'SharedNode';

/** For one group of agents. */
export class Pacing {
  #firstPlanned = new Map<string | undefined, number>();
  /** By UID, whether by force. The cache goes on showing a removed pod for a moment. */
  readonly #removed = new Map<string | undefined, boolean>();
  readonly #repeats = new Map<string, { count: number; last: number }>();

  /** Takes in the whole of the present plan. */
  planned(removals: Removal[], now: number): void {
    const uids = removals.filter(blamesNode).map(({ pod }) => pod.metadata.uid);
    this.#firstPlanned = new Map(uids.map((uid) => [uid, this.#firstPlanned.get(uid) ?? now]));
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
    const planned = this.#firstPlanned.get(removal.pod.metadata.uid);
    if (planned !== undefined) return planned + NODE_SETTLE_MS;
    const repeat = this.#repeats.get(removal.reason);
    return repeat ? repeat.last + backoff(repeat.count, REPEAT) : (removal.from ?? 0);
  }

  done(removal: Removal, now: number): void {
    this.#removed.set(removal.pod.metadata.uid, removal.force ?? false);
    if (!mayRepeat(removal)) return;
    const count = (this.#repeats.get(removal.reason)?.count ?? 0) + 1;
    this.#repeats.set(removal.reason, { count, last: now });
  }
}
