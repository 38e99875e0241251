// The rules by which a NIC's own settings, and the pool's DNS server, change what a guest is told.
import type { Ipv4 } from '../../shared/address.ts';
import { FieldCheck } from '../../shared/checks/problem.ts';
import type { Settings } from '../../shared/checks/settings.ts';
import { namespaceOf } from '../../shared/ipam/holders.ts';
import type { NicDhcp } from '../../shared/resources/config.ts';
import { isDomain } from '../../shared/resources/dhcp-options/domains.ts';
import { readOptions } from '../../shared/resources/dhcp-options/table.ts';
import type { PoolConfig } from './config.ts';

export interface NicSettings extends Settings {
  /** The NIC's own host name, which is sent even without `sendHostname`. */
  hostname: string | undefined;
}

/** `own` has been through `readNicFields`. `vm` is the NIC's VM, as `NS/NAME`. */
export function settingsFor(pool: PoolConfig, own: NicDhcp = {}, vm = ''): NicSettings {
  const { server, settings, dnsServer } = pool;
  // A NIC's own `dns` replaces the agents too, since they forward only to the pool's servers.
  const inherited = { ...settings, dns: dnsOf(pool), ntp: pool.ntp, options: [] };
  const context = { subnet: server.subnet, isNic: true };
  const merged = readOptions(new FieldCheck([], 'InvalidOption', []), own, context, inherited);
  const { routes, options, domainName, domainSearch } = merged;
  const routed = own.defaultRoute ?? true;
  const isReplaced = (code: number) => options.some((option) => option.code === code);
  const zone = dnsServer?.forward && vm.includes('/') && `${namespaceOf(vm)}.${dnsServer.zone}`;

  return Object.assign(merged, {
    router: routed ? settings.router : undefined,
    routes: routed ? routes : routes.filter(({ destination }) => destination.prefixLength > 0),
    domainSearch:
      zone && isDomain(zone) ? searchWith(zone, domainSearch, domainName) : domainSearch,
    options: [...options, ...settings.options.filter(({ code }) => !isReplaced(code))],
    sendHostname: settings.sendHostname,
    hostname: own.hostname,
  });
}

function dnsOf({ server: { serverIP }, settings: { dns }, dnsServer }: PoolConfig): Ipv4[] {
  return dnsServer?.forward ? [serverIP, ...dns.filter((each) => each !== serverIP)] : dns;
}

/** A guest with no search list searches its domain name, and must go on doing so. */
function searchWith(first: string, list: string[], domainName: string | undefined): string[] {
  const rest = list.length === 0 && domainName ? [domainName] : list;
  return [first, ...rest.filter((each) => each.toLowerCase() !== first)];
}
