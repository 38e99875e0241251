// What the Go add-on cannot read in a pool's address plan. It gives out all from `pool.start` to
// `pool.end` but for single exclusions, and only on the pool's own network.
import { formatIpv4, parseIpv4, type Ipv4 } from '../shared/address.ts';
import { checked } from '../shared/checks/pool.ts';
import { AddressSet } from '../shared/ipam/address-set.ts';
import { IPV4 } from '../shared/ipam/family.ts';
import { ledgerOf } from '../shared/ipam/ledger.ts';
import { IPPOOLS, type IPPool } from '../shared/resources/ippool.ts';
import { findingsOn, type RollbackFinding } from './rollback-finding.ts';

/** An edit must fit in one argument of a command. */
const MOST_EXCLUDED = 4_096;

/** `bounds` are `pool.start` and `pool.end` once they take in every held address. */
export function checkPlan(pool: IPPool, bounds: { first: Ipv4; last: Ipv4 }): RollbackFinding[] {
  const { blocker } = findingsOn(IPPOOLS, pool);
  const { plan } = checked(pool);
  const { exclude = [], ranges = [] } = pool.spec?.ipv4Config?.pool ?? {};
  const isWide = (text: string) => parseIpv4(text) === undefined && IPV4.parseRange(text);
  const [wide, kept] = [exclude.filter(isWide), exclude.filter((text) => !isWide(text))];

  const goGives = new AddressSet(IPV4, [bounds]);
  // Until the rollback, our controller must not gain any address either.
  const eitherGives = new AddressSet(IPV4, [bounds, ...(plan?.range.ranges ?? [])]);
  const widely = wide.flatMap((text) => IPV4.parseRange(text) ?? []);
  const spared = [plan?.server, plan?.router, ...kept.map(parseIpv4)];
  const wrong = new AddressSet(IPV4, [
    ...eitherGives.intersection(new AddressSet(IPV4, widely)).ranges,
    ...(plan && ranges.length > 0 ? goGives.without(plan.range).ranges : []),
    ...(plan ? goGives.intersection(plan.reserved).ranges : []),
  ]).without(
    AddressSet.of(IPV4, [
      ...spared.filter((ip) => ip !== undefined),
      ...ledgerOf(pool).leases.keys(),
    ]),
  );
  if (wrong.size === 0 && wide.length === 0) return [];

  const fault =
    wrong.size > 0
      ? `Go knows no ranges, reservations or wide exclusions, and would give out ${wrong.toString()}.`
      : 'Go reads no wide exclusion.';
  if (wrong.size + kept.length > MOST_EXCLUDED)
    return [blocker(`${fault} That is too many to exclude: narrow pool.start and pool.end.`)];
  const path = ['spec', 'ipv4Config', 'pool', 'exclude'];
  return [
    blocker(
      `${fault} Exclude its addresses one by one.`,
      ...(exclude.length > 0 ? [{ op: 'test' as const, path, value: exclude }] : []),
      { op: 'add', path, value: [...kept, ...Array.from(wrong, formatIpv4)] },
    ),
  ];
}
