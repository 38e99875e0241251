// The one check of a pool's spec. Admission, the reconcilers, the agents and pool files all read a
// spec through it, so they agree on what is valid.
import { parseSubnet, type Ipv4, type Subnet } from '../address.ts';
import { AddressPlan } from '../ipam/address-plan.ts';
import type { AddressSet } from '../ipam/address-set.ts';
import { IPV4 } from '../ipam/family.ts';
import { Reservations } from '../ipam/reservations.ts';
import type { PoolFault } from '../resources/conditions.ts';
import type { IPPool, IPPoolSpec } from '../resources/ippool.ts';
import { quote } from '../text.ts';
import { readRanges, readReservations } from './addresses.ts';
import { LONGEST_PREFIX, withDefaults } from './defaults.ts';
import { FieldCheck, type Problem } from './problem.ts';
import { readSettings, type Settings } from './settings.ts';

/** Where agents serve. */
export interface Server {
  subnet: Subnet;
  serverIP: Ipv4;
}

export interface CheckedPool {
  /** What an agent needs. Undefined if `cidr` or `serverIP` is bad, which is the first problem. */
  server: Server | undefined;
  /** Every address that a host could have. Undefined only if `cidr` is bad. */
  hosts?: AddressSet<Ipv4>;
  /** What the allocator needs. Undefined if any problem is `InvalidSpec`. */
  plan: AddressPlan<Ipv4> | undefined;
  /** Without the fields that are `InvalidOption`. Undefined only if `cidr` is bad. */
  settings: Settings | undefined;
  /** The valid ones, even if there is no plan. */
  reservations: Reservations<Ipv4>;
  problems: Problem<PoolFault>[];
}

/** `namespace` is the pool's, and that of any VM whose reservation names none. */
export function checkPool(
  spec: Pick<IPPoolSpec, 'ipv4Config'> | undefined,
  namespace = 'default',
): CheckedPool {
  const problems: Problem<PoolFault>[] = [];
  const essential = new FieldCheck(problems, 'InvalidSpec', ['ipv4Config']);
  const given = spec?.ipv4Config ?? essential.refuse('is missing');
  const subnet = given && readSubnet(essential.at('cidr'), given.cidr);
  if (!given || !subnet) {
    return {
      server: undefined,
      plan: undefined,
      settings: undefined,
      reservations: new Reservations(),
      problems,
    };
  }

  const config = withDefaults(given);
  const serverIP = config.serverIP
    ? essential.at('serverIP').host(config.serverIP, subnet)
    : essential
        .at('serverIP')
        .refuse(`is not set, and cidr ${config.cidr} has no address left for it`);
  const router = config.router ? essential.at('router').host(config.router, subnet) : undefined;
  const addresses = readRanges(essential.at('pool'), config.pool ?? {}, subnet);
  if (router !== undefined && router === serverIP) {
    essential.at('serverIP').refuse(`${config.router} is also the router`);
  }

  const server = serverIP === undefined ? undefined : { subnet, serverIP };
  const isUsable = problems.length === 0;
  const optional = new FieldCheck(problems, 'InvalidOption', ['ipv4Config']);
  const reservations = readReservations(optional.at('reservations'), config.reservations, {
    subnet,
    server: serverIP,
    router,
    namespace,
  });
  const plan =
    server && isUsable
      ? new AddressPlan({
          family: IPV4,
          ...addresses,
          reservations,
          server: server.serverIP,
          router,
        })
      : undefined;
  return {
    server,
    hosts: addresses.hosts,
    plan,
    settings: { ...readSettings(optional, config, subnet), router },
    reservations,
    problems,
  };
}

function readSubnet(check: FieldCheck<PoolFault>, cidr: string): Subnet | undefined {
  const subnet = parseSubnet(cidr);
  if (!subnet) return check.refuse(`${quote(cidr)} is not an IPv4 subnet like 192.168.0.0/24`);
  if (subnet.prefixLength <= LONGEST_PREFIX) return subnet;
  return check.refuse(`${cidr} is too small; use /${LONGEST_PREFIX} or wider`);
}

const checkedSpecs = new WeakMap<IPPoolSpec, CheckedPool>();

/** `checkPool`, once for each spec. The controller's versions of a pool share theirs until it changes. */
export function checked({ metadata, spec }: IPPool): CheckedPool {
  const result = (spec && checkedSpecs.get(spec)) ?? checkPool(spec, metadata.namespace);
  if (spec) checkedSpecs.set(spec, result);
  return result;
}

/** What is wrong with the reservations. Each field starts `ipv4Config`, `reservations`, and the index. */
export function checkReservations(pool: IPPool): Problem<PoolFault>[] {
  return checked(pool).problems.filter(({ field }) => field[1] === 'reservations');
}
