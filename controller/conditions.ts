import { timestamp } from '../shared/kube/object.ts';
import type { Condition } from '../shared/resources/conditions.ts';

export interface Finding<Reason extends string = string> {
  reason: Reason;
  message: string;
}

export type Verdict = { holds: boolean } & Partial<Finding>;

/** True, or false because of the fault. */
export function unless(fault: Finding | undefined): Verdict {
  return fault ? { holds: false, reason: fault.reason, message: fault.message } : { holds: true };
}

/** Sets these conditions and keeps any others. Times move only when something else does. */
export function withConditions(
  stored: Condition[] = [],
  verdicts: Record<string, Verdict>,
  now: number,
): Condition[] {
  const byType = new Map(stored.map((condition) => [condition.type, condition]));
  for (const [type, { holds, reason, message }] of Object.entries(verdicts)) {
    const before = byType.get(type);
    const status = holds ? 'True' : 'False';
    const steady = before?.status === status;
    if (steady && before.reason === reason && before.message === message) continue;
    const lastUpdateTime = timestamp(now);
    const lastTransitionTime = (steady && before.lastTransitionTime) || lastUpdateTime;
    byType.set(type, { type, status, reason, message, lastUpdateTime, lastTransitionTime });
  }
  return [...byType.values()];
}

/** The first few names, for a message. */
export function someOf(names: string[], most = 3): string {
  const shown = names.toSorted().slice(0, most).join(', ');
  return names.length > most ? `${shown} and ${names.length - most} more` : shown;
}
