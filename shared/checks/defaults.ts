// The values that a pool gets for the fields that it leaves out.
import { formatIpv4, ipv4, parseSubnet, type Ipv4 } from '../address.ts';
import type { Network } from '../resources/foreign.ts';
import type { Ipv4Config } from '../resources/ippool.ts';
import { gatewayOf } from '../resources/networks.ts';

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

  const firstBut = (taken: (string | undefined)[], step: 1 | -1 = 1) => {
    const skipped = new Set([...taken, ...avoided.map(formatIpv4)]);
    const from = step > 0 ? subnet.network : subnet.broadcast;
    for (let ip = from + step; ip > subnet.network && ip < subnet.broadcast; ip += step) {
      if (!skipped.has(formatIpv4(ipv4(ip)))) return formatIpv4(ipv4(ip));
    }
    return undefined;
  };
  return {
    ...config,
    serverIP: config.serverIP || firstBut([config.router, ...(config.pool?.exclude ?? [])]),
    pool: {
      ...config.pool,
      start: config.pool?.start || firstBut([]),
      end: config.pool?.end || firstBut([], -1),
    },
  };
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
