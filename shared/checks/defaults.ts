// The values that a pool gets for the fields that it leaves out.
import { formatIpv4, ipv4, parseSubnet, type Ipv4 } from '../address.ts';
import { AddressSet } from '../ipam/address-set.ts';
import { IPV4 } from '../ipam/family.ts';
import type { Network } from '../resources/foreign.ts';
import type { Ipv4Config } from '../resources/ippool.ts';
import { gatewayOf } from '../resources/networks.ts';
import { hostsOf } from './addresses.ts';

/** The smallest subnet with room for a server and a guest. */
export const LONGEST_PREFIX = 30;

/**
 * Fills in `serverIP` and the range, with none of the addresses in `avoided`. Returns the same object
 * if there is nothing to fill in.
 */
export function withDefaults(config: Ipv4Config, avoided: Ipv4[] = []): Ipv4Config {
  const subnet = parseSubnet(config.cidr);
  const complete = config.serverIP && config.pool?.start && config.pool.end;
  if (complete || !subnet || subnet.prefixLength > LONGEST_PREFIX) return config;

  const hosts = hostsOf(subnet).without(AddressSet.of(IPV4, avoided));
  const serverIP = config.serverIP || firstUnspokenFor(hosts, config);
  const whole = { start: textOf(hosts.ranges[0]?.first), end: textOf(hosts.ranges.at(-1)?.last) };
  const { start, end } = boundsForRanges({ ...config, serverIP }) ?? whole;
  return {
    ...config,
    serverIP,
    pool: { ...config.pool, start: config.pool?.start || start, end: config.pool?.end || end },
  };
}

const textOf = (ip: Ipv4 | undefined) => (ip === undefined ? undefined : formatIpv4(ip));

function firstUnspokenFor(
  hosts: AddressSet<Ipv4>,
  { router = '', pool, reservations = [] }: Ipv4Config,
) {
  const texts = [router, ...(pool?.exclude ?? []), ...reservations.map(({ ip }) => ip)];
  const taken = texts.flatMap((text) => IPV4.parseRange(text) ?? []);
  return textOf(hosts.without(new AddressSet(IPV4, taken)).ranges[0]?.first);
}

/**
 * The `start` and `end` that go with `ranges`, for older controllers, which read only those two. If
 * all ranges are for pins they name the server, so that such a controller gives out nothing.
 */
export function boundsForRanges({ pool, serverIP }: Ipv4Config) {
  if (!pool?.ranges?.length) return undefined;
  const { start = serverIP, end = serverIP } = pool.ranges.find((each) => !each.pinnedOnly) ?? {};
  return { start, end };
}

/**
 * The addresses that a new pool's defaults avoid, since the gateway has them or may well. A /30 has
 * no room for a gateway beside a server and a guest.
 */
export function likelyGateways({ cidr, router }: Ipv4Config, network: Network | undefined): Ipv4[] {
  const subnet = parseSubnet(cidr);
  const first =
    subnet && !router && subnet.prefixLength < LONGEST_PREFIX
      ? ipv4(subnet.network + 1)
      : undefined;
  return [first, gatewayOf(network)].filter(
    (ip): ip is Ipv4 => ip !== undefined && formatIpv4(ip) !== router,
  );
}
