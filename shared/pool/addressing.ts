// Reads where a pool's addresses lie. Admission, the controller and the agent all read it here, so
// they agree on what is valid. Each problem names its field, relative to `ipv4Config`, and its value.
import {
  formatIpv4,
  formatSubnet,
  inSubnet,
  ipv4,
  parseIpv4,
  parseSubnet,
  type Ipv4,
  type Subnet,
} from '../address.ts';
import type { Ipv4Config } from '../resources/ippool.ts';

/** What an agent needs in order to serve. Both fields are immutable. */
export interface Link {
  subnet: Subnet;
  serverIP: Ipv4;
}

/** What the controller needs in order to allocate. */
export interface Addressing extends Link {
  router: Ipv4 | undefined;
  start: Ipv4;
  end: Ipv4;
  excluded: ReadonlySet<Ipv4>;
}

/** `value` is undefined exactly when there are problems. */
export interface Reading<T> {
  value: T | undefined;
  problems: string[];
}

export function readLink(config: Ipv4Config | undefined): Reading<Link> {
  const refuse = (problem: string) => ({ value: undefined, problems: [problem] });
  if (!config) return refuse('ipv4Config is missing');
  const subnet = parseSubnet(config.cidr);
  if (!subnet)
    return refuse(`cidr ${quote(config.cidr)} is not an IPv4 subnet like 192.168.0.0/24`);
  if (subnet.prefixLength > 30) return refuse(`cidr ${config.cidr} is too small; use /30 or wider`);

  const text = withDefaults(config).serverIP;
  if (!text)
    return refuse(`serverIP is not set, and cidr ${config.cidr} has no address left for it`);
  const problems: string[] = [];
  const serverIP = readHost('serverIP', text, subnet, problems);
  return { value: serverIP === undefined ? undefined : { subnet, serverIP }, problems };
}

export function readAddressing(given: Ipv4Config | undefined): Reading<Addressing> {
  const { value: link, problems } = readLink(given);
  const subnet = given && parseSubnet(given.cidr);
  if (!given || !subnet || subnet.prefixLength > 30) return { value: undefined, problems };

  const { pool, router: routerText } = withDefaults(given);
  const router = routerText ? readHost('router', routerText, subnet, problems) : undefined;
  const start = readHost('pool.start', pool?.start ?? '', subnet, problems);
  const end = readHost('pool.end', pool?.end ?? '', subnet, problems);
  if (start !== undefined && end !== undefined && start > end) {
    problems.push(`pool.start ${pool?.start} is after pool.end ${pool?.end}`);
  }
  if (link && link.serverIP === router) problems.push(`serverIP ${routerText} is also the router`);
  const excluded = new Set(
    pool?.exclude?.flatMap((text, i) => readAddress(`pool.exclude[${i}]`, text, problems) ?? []),
  );

  if (!link || start === undefined || end === undefined || problems.length > 0) {
    return { value: undefined, problems };
  }
  return { value: { ...link, router, start, end, excluded }, problems };
}

/** Fills in `serverIP` and the range. Returns the same object if there is nothing to fill in. */
export function withDefaults(config: Ipv4Config): Ipv4Config {
  const subnet = parseSubnet(config.cidr);
  const complete = config.serverIP && config.pool?.start && config.pool.end;
  if (complete || !subnet || subnet.prefixLength > 30) return config;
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

/** Why a VM may not have this address, as the end of a sentence, or undefined if it may. */
export function whyNotAssignable(addressing: Addressing, ip: Ipv4): string | undefined {
  const { start, end } = addressing;
  if (ip === addressing.serverIP) return 'is reserved for the DHCP server';
  if (ip === addressing.router) return 'is reserved for the router';
  if (ip < start || ip > end)
    return `is outside the range ${formatIpv4(start)} to ${formatIpv4(end)}`;
  if (addressing.excluded.has(ip)) return 'is excluded';
  return undefined;
}

export function readAddress(field: string, text: string, problems: string[]): Ipv4 | undefined {
  const ip = parseIpv4(text);
  if (ip === undefined) problems.push(`${field} ${quote(text)} is not an IPv4 address`);
  return ip;
}

/** Reads an address that a host on the subnet could have. */
export function readHost(
  field: string,
  text: string,
  subnet: Subnet,
  problems: string[],
): Ipv4 | undefined {
  const ip = readAddress(field, text, problems);
  if (ip === undefined) return undefined;
  const fault =
    (!inSubnet(subnet, ip) && 'is outside') ||
    (ip === subnet.network && 'is the network address of') ||
    (ip === subnet.broadcast && 'is the broadcast address of');
  if (!fault) return ip;
  problems.push(`${field} ${text} ${fault} cidr ${formatSubnet(subnet)}`);
  return undefined;
}

/** Shows a value that may be anything, on one short line. */
export function quote(text: string): string {
  return JSON.stringify(text.length > 80 ? `${text.slice(0, 80)}…` : text);
}
