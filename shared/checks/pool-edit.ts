// What an edit of a stored pool makes worse.
import { formatIpv4, type Ipv4 } from '../address.ts';
import type { AddressPlan } from '../ipam/address-plan.ts';
import { heldAddresses, ledgerOf } from '../ipam/ledger.ts';
import type { PoolFault } from '../resources/conditions.ts';
import type { IPPool } from '../resources/ippool.ts';
import { checked } from './pool.ts';
import { FieldCheck, newProblems, type Field, type Problem } from './problem.ts';

/** The VM, as `NS/NAME`, that has an address in a pool's ledger. The ledger itself seldom says. */
export type VmFinder = (pool: IPPool, ip: Ipv4) => string | undefined;

export function checkPoolEdit(pool: IPPool, old: IPPool, vmAt: VmFinder): Problem<PoolFault>[] {
  return [
    ...dropped(pool, old, vmAt),
    ...newProblems(checked(pool).problems, checked(old).problems),
  ];
}

/** Such as `VM team/db (02:…)`. */
export function holderName(pool: IPPool, ip: Ipv4, vm: string | undefined): string {
  const mac = ledgerOf(pool).macAt.has(ip) && pool.status?.ipv4?.allocated?.[formatIpv4(ip)];
  if (!vm) return mac || 'a VM';
  return mac ? `VM ${vm} (${mac})` : `VM ${vm}`;
}

/** The held addresses that the edit would take out of the subnet or the ranges. */
function dropped(pool: IPPool, old: IPPool, vmAt: VmFinder): Problem<PoolFault>[] {
  const problems: Problem<PoolFault>[] = [];
  const [before, after] = [checked(old).plan, checked(pool).plan];
  const hosts = checked(pool).hosts;
  if (!hosts) return problems;
  const check = new FieldCheck(problems, 'InvalidSpec', ['ipv4Config']);
  for (const ip of heldAddresses(ledgerOf(old))) {
    const inSubnet = hosts.has(ip);
    const why = inSubnet ? after?.whyOutside(ip) : outside(pool);
    const canHold = inSubnet && after?.canHold(ip);
    const wasSo = canHold ? before?.whyOutside(ip) : before && !before.canHold(ip);
    if (!why || wasSo) continue;
    const [mac, vm] = [ledgerOf(old).macAt.get(ip), vmAt(old, ip)];
    const isItsOwn = (plan: AddressPlan<Ipv4> | undefined) => {
      const reservation = plan?.reservations.byAddress.get(ip);
      return reservation && (reservation.vm ? reservation.vm === vm : reservation.mac === mac);
    };
    // An entry that is only there for a reservation goes with it.
    if (isItsOwn(after) || (!vm && isItsOwn(before))) continue;
    check
      .at(...(inSubnet && after ? fieldThatBars(pool, after, ip) : ['cidr']))
      .refuse(drops(ip, holderName(old, ip, vm), why));
  }
  return problems;
}

/** The same for a `cidr` that is stored already, and that the ledger has yet to take on. */
export function checkStranded(pool: IPPool, vmAt: VmFinder): Problem<PoolFault>[] {
  const problems: Problem<PoolFault>[] = [];
  const [noted, config] = [pool.status?.ipv4?.cidr, pool.spec?.ipv4Config];
  const { hosts } = checked(pool);
  if (!hosts || noted === undefined || noted === config?.cidr) return problems;
  const check = new FieldCheck(problems, 'InvalidSpec', ['ipv4Config', 'cidr']);
  const reserved = new Set(config?.reservations?.map(({ ip }) => ip));
  for (const ip of heldAddresses(ledgerOf(pool))) {
    if (hosts.has(ip)) continue;
    const vm = vmAt(pool, ip);
    if (!vm && !reserved.has(formatIpv4(ip))) continue;
    const why = `${outside(pool)}, so guests are still served with ${noted}`;
    check.refuse(drops(ip, holderName(pool, ip, vm), why));
  }
  return problems;
}

const outside = ({ spec }: IPPool) => `is no host's address in ${spec?.ipv4Config?.cidr}`;

const drops = (ip: Ipv4, holder: string, why: string) =>
  `drops ${formatIpv4(ip)}, which ${holder} holds: with this edit it ${why}`;

function fieldThatBars({ spec }: IPPool, plan: AddressPlan<Ipv4>, ip: Ipv4): Field {
  if (ip === plan.server) return ['serverIP'];
  if (ip === plan.router) return ['router'];
  if (plan.excluded.has(ip)) return ['pool', 'exclude'];
  if (spec?.ipv4Config?.pool?.ranges?.length) return ['pool', 'ranges'];
  return ['pool', plan.range.ranges.some(({ last }) => ip < last) ? 'start' : 'end'];
}
