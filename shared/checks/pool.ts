// The one check of a pool's spec. Admission, the reconcilers, the agents and pool files all read a
// spec through it, so they agree on what is valid.
import { ipv4, parseSubnet, type Ipv4, type Subnet } from '../address.ts';
import { AddressPlan } from '../ipam/address-plan.ts';
import { AddressSet } from '../ipam/address-set.ts';
import { IPV4 } from '../ipam/family.ts';
import { memo } from '../memo.ts';
import type { PoolFault } from '../resources/conditions.ts';
import type { IPPool, IPPoolSpec, Ipv4Config } from '../resources/ippool.ts';
import { quote } from '../text.ts';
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
  /** What the allocator needs. Undefined if any problem is `InvalidSpec`. */
  plan: AddressPlan<Ipv4> | undefined;
  /** Without the fields that are `InvalidOption`. Undefined only if `cidr` is bad. */
  settings: Settings | undefined;
  problems: Problem<PoolFault>[];
}

export function checkPool(spec: Pick<IPPoolSpec, 'ipv4Config'> | undefined): CheckedPool {
  const problems: Problem<PoolFault>[] = [];
  const essential = new FieldCheck(problems, 'InvalidSpec', ['ipv4Config']);
  const given = spec?.ipv4Config ?? essential.refuse('is missing');
  const subnet = given && readSubnet(essential.at('cidr'), given.cidr);
  if (!given || !subnet) {
    return { server: undefined, plan: undefined, settings: undefined, problems };
  }

  const config = withDefaults(given);
  const serverIP = config.serverIP
    ? essential.at('serverIP').host(config.serverIP, subnet)
    : essential
        .at('serverIP')
        .refuse(`is not set, and cidr ${config.cidr} has no address left for it`);
  const router = config.router ? essential.at('router').host(config.router, subnet) : undefined;
  const addresses = readRange(essential.at('pool'), config.pool ?? {}, subnet);
  if (router !== undefined && router === serverIP) {
    essential.at('serverIP').refuse(`${config.router} is also the router`);
  }

  const server = serverIP === undefined ? undefined : { subnet, serverIP };
  const plan =
    server && addresses && problems.length === 0
      ? new AddressPlan({ family: IPV4, ...addresses, server: server.serverIP, router })
      : undefined;
  const optional = new FieldCheck(problems, 'InvalidOption', ['ipv4Config']);
  return {
    server,
    plan,
    settings: { ...readSettings(optional, config, subnet), router },
    problems,
  };
}

function readSubnet(check: FieldCheck<PoolFault>, cidr: string): Subnet | undefined {
  const subnet = parseSubnet(cidr);
  if (!subnet) return check.refuse(`${quote(cidr)} is not an IPv4 subnet like 192.168.0.0/24`);
  if (subnet.prefixLength <= LONGEST_PREFIX) return subnet;
  return check.refuse(`${cidr} is too small; use /${LONGEST_PREFIX} or wider`);
}

function readRange(
  check: FieldCheck<PoolFault>,
  { start = '', end = '', exclude }: NonNullable<Ipv4Config['pool']>,
  subnet: Subnet,
): Pick<AddressPlan<Ipv4>, 'hosts' | 'range' | 'excluded'> | undefined {
  const [first, last] = [check.at('start').host(start, subnet), check.at('end').host(end, subnet)];
  const backwards = first !== undefined && last !== undefined && first > last;
  if (backwards) check.at('start').refuse(`${start} is after pool.end ${end}`);
  const excluded = check.at('exclude').each(exclude, (item, text) => item.address(text));
  if (first === undefined || last === undefined || backwards) return undefined;
  const hosts = { first: ipv4(subnet.network + 1), last: ipv4(subnet.broadcast - 1) };
  return {
    hosts: new AddressSet(IPV4, [hosts]),
    range: new AddressSet(IPV4, [{ first, last }]),
    excluded: AddressSet.of(IPV4, excluded),
  };
}

/** `checkPool`, once for each version of a stored pool. */
export const checked = memo((pool: IPPool) => checkPool(pool.spec));
