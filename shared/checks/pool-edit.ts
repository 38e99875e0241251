// What an edit of a stored pool makes worse.
import { formatIpv4, type Ipv4 } from '../address.ts';
import { AddressPlan } from '../ipam/address-plan.ts';
import { ledgerOf } from '../ipam/ledger.ts';
import type { PoolFault } from '../resources/conditions.ts';
import type { IPPool } from '../resources/ippool.ts';
import { checked } from './pool-in-cluster.ts';
import { FieldCheck, newProblems, type Field, type Problem } from './problem.ts';

export function checkPoolEdit(pool: IPPool, old: IPPool): Problem<PoolFault>[] {
  return [...newProblems(checked(pool).problems, checked(old).problems), ...dropped(pool, old)];
}

/** The held addresses that the edit would take out of the range. */
function dropped(pool: IPPool, old: IPPool): Problem<PoolFault>[] {
  const problems: Problem<PoolFault>[] = [];
  const [before, after] = [checked(old).plan, checked(pool).plan];
  if (!after) return problems;
  const check = new FieldCheck(problems, 'InvalidSpec', ['ipv4Config']);
  for (const ip of ledgerOf(old).macAt.keys()) {
    const why = after.whyNot(ip);
    if (!why || before?.whyNot(ip)) continue;
    const address = formatIpv4(ip);
    const holder = old.status?.ipv4?.allocated?.[address];
    check
      .at(...fieldThatBars(after, ip))
      .refuse(`drops ${address}, which ${holder} holds: with this edit it ${why}`);
  }
  return problems;
}

function fieldThatBars({ server, router, excluded, range }: AddressPlan<Ipv4>, ip: Ipv4): Field {
  if (ip === server) return ['serverIP'];
  if (ip === router) return ['router'];
  if (excluded.has(ip)) return ['pool', 'exclude'];
  return ['pool', range.ranges.some(({ last }) => ip < last) ? 'start' : 'end'];
}
