// What the services have noticed on the VLAN, for the controller to record.
import { formatIpv4, type Ipv4, type Mac } from '../../shared/address.ts';
import { MOST_ACKS_REPORTED, MOST_REPORTED } from '../../shared/agent-report-limits.ts';
import type { VlanReport } from '../../shared/agent-report.ts';
import type { LinkReport } from '../link/link.ts';
import { formatMac, type Leases } from '../pool/leases.ts';
import { Recent } from '../system/recent.ts';

/** The result of a look at the next free addresses. */
export interface Survey {
  inUse: ReadonlyMap<Ipv4, Mac>;
  proxies: ReadonlySet<Mac>;
}

const MINUTE_MS = 60_000;

/** Guests are known by their MACs as numbers. */
export class Findings {
  router: { address: Ipv4; answeredAt: number | undefined } | undefined;
  survey: Survey | undefined;
  /** The server that a guest chose instead of us. */
  readonly otherServers = new Recent<number, Ipv4>(MOST_REPORTED, 60 * MINUTE_MS);
  /** The address of a guest's first ACK since it got that address. */
  readonly acked = new Recent<number, Ipv4>(MOST_ACKS_REPORTED, 10 * MINUTE_MS);
  readonly #declines = new Recent<number, { address: Ipv4; count: number }>(
    MOST_REPORTED,
    10 * MINUTE_MS,
  );

  declined(mac: number, address: Ipv4): void {
    const before = this.#declines.get(mac);
    this.#declines.set(mac, { address, count: before?.address === address ? before.count + 1 : 1 });
  }

  /** What was noticed of a guest counts only while the ledger still has it so. */
  report(link: LinkReport, leases: Leases): VlanReport {
    const { router, survey } = this;
    const holds = (mac: number, address: Ipv4) => leases.get(mac)?.address === address;
    const proxies = new Set([...link.proxyArp.map(({ mac }) => mac), ...(survey?.proxies ?? [])]);
    return {
      ...link,
      router: router && {
        address: formatIpv4(router.address),
        answeredMsAgo: router.answeredAt && Math.round(performance.now() - router.answeredAt),
      },
      proxyArp: Array.from(proxies, (mac) => ({ mac })).slice(0, MOST_REPORTED),
      addressesInUse: Array.from(survey?.inUse ?? [], ([address, mac]) => ({
        address: formatIpv4(address),
        mac,
      })),
      surveyed: survey !== undefined,
      otherServers: this.otherServers
        .list()
        .filter(({ key }) => leases.has(key))
        .map(({ key, value, msAgo }) => ({
          server: formatIpv4(value),
          mac: formatMac(key),
          msAgo,
        })),
      declines: this.#declines
        .list()
        .filter(({ key, value }) => holds(key, value.address))
        .map(({ key, value: { address, count }, msAgo }) => ({
          mac: formatMac(key),
          address: formatIpv4(address),
          count,
          msAgo,
        })),
      acked: this.acked
        .list()
        .filter(({ key, value }) => holds(key, value))
        .map(({ key, value }) => ({ mac: formatMac(key), address: formatIpv4(value) })),
    };
  }
}
