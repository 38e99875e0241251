import { timestamp } from '../../shared/kube/object.ts';
import type { Condition, Finding } from '../../shared/resources/conditions.ts';

export type Assessment = { holds: boolean } & Partial<Finding>;

/** True, or false because of the fault. */
export function unless(fault: Finding | undefined): Assessment {
  return fault ? { holds: false, reason: fault.reason, message: fault.message } : { holds: true };
}

/** Sets these conditions and keeps any others. Times move only when something else does. */
export function withConditions(
  stored: Condition[] = [],
  assessments: Record<string, Assessment>,
  now: number,
): Condition[] {
  const byType = new Map(stored.map((condition) => [condition.type, condition]));
  for (const [type, { holds, reason, message }] of Object.entries(assessments)) {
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
