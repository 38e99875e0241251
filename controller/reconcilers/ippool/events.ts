// The Events that follow from a change of a pool's status.
import { conditionOf } from '../../../shared/resources/conditions.ts';
import { IPPOOLS, type IPPool } from '../../../shared/resources/ippool.ts';
import type { Context } from '../../cluster/context.ts';

export function announce({ events }: Context, before: IPPool, pool: IPPool): void {
  for (const type of ['Registered', 'Stopped'] as const) {
    const { reason, message = '' } = conditionOf(pool, type) ?? {};
    const needsAPerson = type === 'Registered' || reason === 'WaitingForHolders';
    if (reason && needsAPerson && reason !== conditionOf(before, type)?.reason) {
      events.record(IPPOOLS, pool, { reason, message });
    }
  }
  const [was, is] = [before.status?.agentPodRef?.name, pool.status?.agentPodRef?.name];
  if (was && is && was !== is) {
    const message = `agent pod ${is} takes over serverIP from ${was}`;
    events.record(IPPOOLS, pool, { type: 'Normal', reason: 'OwnerChanged', message });
  }
}
