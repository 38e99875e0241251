// The values that a pool gets for the fields that it leaves out.
import { formatIpv4, ipv4, parseSubnet, type Subnet } from '../address.ts';
import type { Ipv4Config } from '../resources/ippool.ts';

/** The smallest subnet with room for a server and a guest. */
export const LONGEST_PREFIX = 30;

/** Fills in `serverIP` and the range. Returns the same object if there is nothing to fill in. */
export function withDefaults(config: Ipv4Config): Ipv4Config {
  const subnet = parseSubnet(config.cidr);
  const complete = config.serverIP && config.pool?.start && config.pool.end;
  if (complete || !subnet || subnet.prefixLength > LONGEST_PREFIX) return config;
  return {
    ...config,
    serverIP: config.serverIP || firstSpareAddress(config, subnet),
    pool: {
      ...config.pool,
      start: config.pool?.start || formatIpv4(ipv4(subnet.network + 1)),
      end: config.pool?.end || formatIpv4(ipv4(subnet.broadcast - 1)),
    },
  };
}

function firstSpareAddress(config: Ipv4Config, subnet: Subnet): string | undefined {
  const taken = new Set([config.router, ...(config.pool?.exclude ?? [])]);
  for (let ip = subnet.network + 1; ip < subnet.broadcast; ip++) {
    const text = formatIpv4(ipv4(ip));
    if (!taken.has(text)) return text;
  }
  return undefined;
}
