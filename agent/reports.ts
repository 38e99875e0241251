// The answers of the JSON routes.
import { formatIpv4, ipv4, parseMac, type Ipv4 } from '../shared/address.ts';
import type { LeaseActivity } from '../shared/agent-report.ts';
import { isReply } from './dhcp/decide.ts';
import { formatMac, macToNumber, type Lease, type Leases } from './leases.ts';
import type { ServedPool } from './served-pool.ts';

/** Undefined if `text` is not a MAC. */
export function reportActivity(leases: Leases, text: string): LeaseActivity | undefined {
  const mac = parseMac(text);
  if (!mac) return undefined;
  const lease = leases.get(macToNumber(mac));
  return {
    mac,
    address: formatIfSet(lease?.address),
    since: new Date(performance.timeOrigin).toISOString(),
    last: lease && describeLast(lease),
  };
}

function describeLast({ asked, askedAtMs, askedFor, verdict }: Lease): LeaseActivity['last'] {
  if (!asked || !verdict) return undefined;
  return {
    time: new Date(askedAtMs).toISOString(),
    asked,
    requested: askedFor ? formatIpv4(ipv4(askedFor)) : undefined,
    answered: isReply(verdict) ? verdict : undefined,
    dropped: isReply(verdict) || verdict === 'noted' ? undefined : verdict,
  };
}

/** The Go agent's format: each lease is JSON in a string, as Go's encoder would write it. */
export function dumpLeases(pool: Pick<ServedPool, 'offering' | 'leases'>): Record<string, string> {
  if (!pool.offering) return {};
  const { link, settings, ntp } = pool.offering;
  const orNull = <T>(list: T[]) => (list.length > 0 ? list : null);
  const shared = {
    SubnetMask: Buffer.from(formatIpv4(link.subnet.mask).split('.').map(Number)).toString('base64'),
    Router: formatIfSet(settings.router) ?? '',
    DNS: orNull(settings.dns.map(formatIpv4)),
    DomainName: settings.domainName ?? '',
    DomainSearch: orNull(settings.domainSearch),
    NTP: orNull(ntp.map(formatIpv4)),
    LeaseTime: settings.leaseSeconds,
  };
  const ServerIP = formatIpv4(link.serverIP);
  return Object.fromEntries(
    Array.from(pool.leases, ([chaddr, { address }]) => [
      formatMac(chaddr),
      JSON.stringify({ ServerIP, ClientIP: formatIpv4(address), ...shared }),
    ]),
  );
}

function formatIfSet(ip: Ipv4 | undefined): string | undefined {
  return ip === undefined ? undefined : formatIpv4(ip);
}
