// What an edit of a stored pool makes worse.
import { formatIpv4, type Ipv4 } from '../address.ts';
import type { AddressPlan } from '../ipam/address-plan.ts';
import { heldAddresses, ledgerOf } from '../ipam/ledger.ts';
import type { PoolFault } from '../resources/conditions.ts';
import type { IPPool } from '../resources/ippool.ts';
import { checked } from './pool.ts';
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
  for (const ip of heldAddresses(ledgerOf(old))) {
    const why = after.whyNot(ip);
    const wasSo = after.canHold(ip) ? before?.whyNot(ip) : before && !before.canHold(ip);
    if (!why || wasSo) continue;
    const address = formatIpv4(ip);
    const holder = ledgerOf(old).holds.get(ip)?.vm ?? old.status?.ipv4?.allocated?.[address];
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
