// The routes of `--enable-cache-dump-api`, in the Go controller's formats.
import { formatIpv4, ipv4, type Ipv4 } from '../shared/address.ts';
import type { JsonRoute } from '../shared/http.ts';
import { readAddressing, whyNotAssignable } from '../shared/pool/addressing.ts';
import type { IPPool } from '../shared/resources/ippool.ts';
import type { Cluster } from './cluster.ts';
import { ledgerOf } from './pool/ledger.ts';

const LARGEST_LISTED_RANGE = 65_536;

export function dumpRoutes(cluster: Cluster): Record<string, JsonRoute> {
  const ofPool = (dump: (pool: IPPool) => object) => (segments: string[]) => {
    const pool = cluster.poolFor(segments.join('/'));
    return pool && dump(pool);
  };
  return { ipams: ofPool(usageByAddress), caches: ofPool(addressByMac) };
}

function usageByAddress(pool: IPPool): Record<string, string> {
  const usage = new Map<Ipv4, boolean>();
  const { value: addressing } = readAddressing(pool.spec?.ipv4Config);
  if (addressing && addressing.end - addressing.start < LARGEST_LISTED_RANGE) {
    for (let ip = addressing.start; ip <= addressing.end; ip = ipv4(ip + 1)) {
      if (!whyNotAssignable(addressing, ip)) usage.set(ip, false);
    }
  }
  for (const ip of ledgerOf(pool).holdings.keys()) usage.set(ip, true);
  return Object.fromEntries([...usage].map(([ip, used]) => [formatIpv4(ip), String(used)]));
}

function addressByMac(pool: IPPool): Record<string, string> {
  return Object.fromEntries(
    [...ledgerOf(pool).addressOf].map(([mac, ip]) => [mac, formatIpv4(ip)]),
  );
}
