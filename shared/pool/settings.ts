// Reads what a pool tells its guests. Every field is optional, so a bad one is left out and listed
// as a problem, and the rest still apply.
import { parseIpv4, parseSubnet, type Ipv4, type Subnet } from '../address.ts';
import type { Ipv4Config } from '../resources/ippool.ts';
import { RESERVED_OPTIONS } from '../resources/option-codes.ts';
import { quote, readAddress, readHost } from './addressing.ts';

export interface Route {
  destination: Subnet;
  /** 0.0.0.0 for a network on this link (RFC 3442). */
  gateway: Ipv4;
}

export interface RawOption {
  code: number;
  value: Buffer;
}

const FIRMWARES = ['bios', 'uefi', 'uefiArm64', 'uefiHttp', 'ipxe'] as const;

export type Boot = { nextServer?: Ipv4 } & { [F in (typeof FIRMWARES)[number]]?: string };

export interface Settings {
  router: Ipv4 | undefined;
  dns: Ipv4[];
  domainName: string | undefined;
  /** Without trailing dots. */
  domainSearch: string[];
  /** Addresses, and host names still to be resolved. */
  ntp: (Ipv4 | string)[];
  leaseSeconds: number;
  mtu: number | undefined;
  routes: Route[];
  options: RawOption[];
  sendHostname: boolean;
  boot: Boot | undefined;
}

const ONE_YEAR = 365 * 24 * 60 * 60;
/** RFC 2131 §3.3: the largest value, which means for ever. */
const LONGEST_LEASE = 0xffff_ffff;
const LONGEST_OPTION = 1024;
const LONGEST_BOOT_FILE = 255;

export function readSettings(
  config: Ipv4Config,
  subnet: Subnet,
): { settings: Settings; problems: string[] } {
  const problems: string[] = [];
  const each = <In, Out>(
    field: string,
    items: In[] | undefined,
    read: (field: string, item: In, problems: string[]) => Out | undefined,
  ): Out[] =>
    (items ?? [])
      .map((item, i) => read(`${field}[${i}]`, item, problems))
      .filter((value) => value !== undefined);

  const { router, domainName, leaseTime = 0, mtu, boot } = config;
  const codes = new Set<number>();
  const settings: Settings = {
    router: router ? readHost('router', router, subnet, problems) : undefined,
    dns: each('dns', config.dns, readAddress),
    domainName: domainName ? readDomain('domainName', domainName, problems) : undefined,
    domainSearch: each('domainSearch', config.domainSearch, readDomain),
    ntp: each('ntp', config.ntp, readTimeServer),
    leaseSeconds: leaseTime > 0 ? Math.min(leaseTime, LONGEST_LEASE) : ONE_YEAR,
    mtu: mtu === undefined ? undefined : readMtu(mtu, problems),
    routes: each('routes', config.routes, (field, route) =>
      readRoute(field, route, subnet, problems),
    ),
    options: each('options', config.options, (field, own) =>
      readOption(field, own, codes, problems),
    ),
    sendHostname: config.sendHostname ?? false,
    boot: boot && readBoot(boot, problems),
  };
  return { settings, problems };
}

function refuse(problems: string[], problem: string): undefined {
  problems.push(problem);
  return undefined;
}

function isDomain(name: string): boolean {
  return name.length <= 253 && name.split('.').every((label) => /^[\w-]{1,63}$/.test(label));
}

function readDomain(field: string, text: string, problems: string[]): string | undefined {
  const name = text.replace(/\.$/, '');
  return isDomain(name) ? name : refuse(problems, `${field} ${quote(text)} is not a domain name`);
}

function readTimeServer(
  field: string,
  text: string,
  problems: string[],
): Ipv4 | string | undefined {
  const isName = !/^[\d.]*$/.test(text) && isDomain(text.replace(/\.$/, ''));
  if (isName) return text;
  return (
    parseIpv4(text) ??
    refuse(problems, `${field} ${quote(text)} is neither an IPv4 address nor a host name`)
  );
}

/** RFC 2132 §5.1. */
function readMtu(mtu: number, problems: string[]): number | undefined {
  return mtu >= 68 && mtu <= 65_535 ? mtu : refuse(problems, `mtu ${mtu} is outside 68 to 65535`);
}

function readRoute(
  field: string,
  route: { destination: string; gateway: string },
  subnet: Subnet,
  problems: string[],
): Route | undefined {
  const destination =
    parseSubnet(route.destination) ??
    refuse(problems, `${field}.destination ${quote(route.destination)} is not an IPv4 subnet`);
  const gateway =
    route.gateway === '0.0.0.0'
      ? parseIpv4(route.gateway)
      : readHost(`${field}.gateway`, route.gateway, subnet, problems);
  return destination && gateway !== undefined ? { destination, gateway } : undefined;
}

type OptionSpec = NonNullable<Ipv4Config['options']>[number];

function readOption(
  field: string,
  option: OptionSpec,
  seen: Set<number>,
  problems: string[],
): RawOption | undefined {
  const { code } = option;
  const setBy = RESERVED_OPTIONS.get(code);
  if (code < 1 || code > 254) return refuse(problems, `${field}.code ${code} is outside 1 to 254`);
  if (setBy) return refuse(problems, `${field}.code ${code} is already set by ${setBy}`);
  if (seen.has(code)) return refuse(problems, `${field}.code ${code} is given twice`);

  const value = readOptionValue(field, option, problems);
  if (!value) return undefined;
  if (value.length > LONGEST_OPTION) {
    return refuse(problems, `${field} has ${value.length} bytes; the most is ${LONGEST_OPTION}`);
  }
  seen.add(code);
  return { code, value };
}

function readOptionValue(
  field: string,
  { text, ips, hex }: OptionSpec,
  problems: string[],
): Buffer | undefined {
  if ([text, ips, hex].filter((value) => value !== undefined).length !== 1) {
    return refuse(problems, `${field} needs exactly one of text, ips and hex`);
  }
  if (hex !== undefined) {
    if (/^([0-9a-f]{2}:?)*$/i.test(hex)) return Buffer.from(hex.replaceAll(':', ''), 'hex');
    return refuse(problems, `${field}.hex ${quote(hex)} is not pairs of hexadecimal digits`);
  }
  if (!ips) return Buffer.from(text ?? '');
  const value = Buffer.alloc(ips.length * 4);
  for (const [i, item] of ips.entries()) {
    const ip = readAddress(`${field}.ips[${i}]`, item, problems);
    if (ip === undefined) return undefined;
    value.writeUInt32BE(ip, i * 4);
  }
  return value;
}

function readBoot(spec: NonNullable<Ipv4Config['boot']>, problems: string[]): Boot {
  const boot: Boot = {};
  if (spec.nextServer) boot.nextServer = readAddress('boot.nextServer', spec.nextServer, problems);
  for (const firmware of FIRMWARES) {
    const file = spec[firmware];
    if (!file) continue;
    const fault =
      (file.length > LONGEST_BOOT_FILE && `is over ${LONGEST_BOOT_FILE} characters`) ||
      (!/^[ -~]+$/.test(file) && 'has characters outside printable ASCII') ||
      (firmware === 'uefiHttp' && !/^https?:\/\/./i.test(file) && 'is not an HTTP URL');
    if (fault) problems.push(`boot.${firmware} ${quote(file)} ${fault}`);
    else boot[firmware] = file;
  }
  return boot;
}
