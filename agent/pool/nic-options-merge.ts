// The rules by which a NIC's own settings, and the pool's DNS server, change what a guest is told.
import type { Ipv4 } from '../../shared/address.ts';
import { FieldCheck } from '../../shared/checks/problem.ts';
import { isDomain, readSettings, type Settings } from '../../shared/checks/settings.ts';
import { namespaceOf } from '../../shared/ipam/holders.ts';
import type { NicDhcp } from '../../shared/resources/config.ts';
import type { PoolConfig } from './served-pool.ts';

export interface NicSettings extends Settings {
  ntp: Ipv4[];
  /** The NIC's own, which is sent even without `sendHostname`. */
  hostname: string | undefined;
}

/** `own` has been through `readNicFields`. `name` is the NIC's VM, as `NS/NAME`. */
export function settingsFor(pool: PoolConfig, own: NicDhcp = {}, name = ''): NicSettings {
  const { server, settings, dnsServer } = pool;
  const read = readSettings(new FieldCheck([], 'InvalidOption', []), own, server.subnet);
  const from = (field: keyof NicDhcp) => (own[field] === undefined ? settings : read);
  const { domainName } = from('domainName');
  const { domainSearch } = from('domainSearch');
  const { routes } = from('routes');
  const routed = own.defaultRoute ?? true;
  const isReplaced = (code: number) => read.options.some((option) => option.code === code);
  const zone = dnsServer?.forward && name.includes('/') && `${namespaceOf(name)}.${dnsServer.zone}`;

  return {
    router: routed ? settings.router : undefined,
    routes: routed ? routes : routes.filter(({ destination }) => destination.prefixLength > 0),
    // The agents forward only to the pool's servers, so to put them first would undo a NIC's own.
    dns: own.dns ? read.dns : dnsOf(pool),
    domainName,
    domainSearch:
      zone && isDomain(zone) ? searchWith(zone, domainSearch, domainName) : domainSearch,
    ntp: own.ntp ? read.ntp.filter((each) => typeof each !== 'string') : pool.ntp,
    leaseSeconds: from('leaseTime').leaseSeconds,
    mtu: from('mtu').mtu,
    options: [...read.options, ...settings.options.filter(({ code }) => !isReplaced(code))],
    boot: from('boot').boot,
    sendHostname: settings.sendHostname,
    hostname: own.hostname,
  };
}

function dnsOf({ server: { serverIP }, settings: { dns }, dnsServer }: PoolConfig): Ipv4[] {
  return dnsServer?.forward ? [serverIP, ...dns.filter((each) => each !== serverIP)] : dns;
}

/** A guest with no search list searches its domain name, and must go on doing so. */
function searchWith(first: string, list: string[], domainName: string | undefined): string[] {
  const rest = list.length === 0 && domainName ? [domainName] : list;
  return [first, ...rest.filter((each) => each.toLowerCase() !== first)];
}
