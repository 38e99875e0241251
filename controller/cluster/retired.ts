// A serverIP or router that was edited away lives on in guests' leases, so for one lease time it goes
// only to a claim that pins it.
import { formatIpv4, parseIpv4, type Ipv4 } from '../../shared/address.ts';
import { specInForce } from '../../shared/checks/in-force.ts';
import { checked } from '../../shared/checks/pool.ts';
import { timestamp } from '../../shared/kube/object.ts';
import type { IPPool, Ipv4Status } from '../../shared/resources/ippool.ts';

const MOST_RETIRED = 32;

export interface Retirement {
  /** For the pool's `status.ipv4`. */
  fields: Pick<Ipv4Status, 'cidr' | 'serverIP' | 'router' | 'retired'>;
  addresses: Ipv4[];
  recheckInMs: number | undefined;
}

/**
 * `since` has the time at which this leader first saw each, and is updated. The stored time is from
 * another machine's clock, so each new leader counts afresh. A pool that is not `sound`, being blocked
 * by a fault, keeps its subnet.
 */
export function retire(
  pool: IPPool,
  sound: boolean,
  since: Map<string, number>,
  clock: { elapsed: number; now: number },
): Retirement {
  const stored = pool.status?.ipv4;
  const { server, settings } = checked(sound ? pool : { ...pool, spec: specInForce(pool) });
  const text = (ip: Ipv4 | undefined) => (ip === undefined ? undefined : formatIpv4(ip));
  const present = {
    cidr: sound ? pool.spec?.ipv4Config?.cidr : stored?.cidr,
    serverIP: text(server?.serverIP) ?? stored?.serverIP,
    router: text(settings?.router) ?? (sound ? undefined : stored?.router),
  };
  const latest = (['serverIP', 'router'] as const).flatMap((role) => {
    const ip = stored?.[role];
    return ip ? { ip, role, time: timestamp(clock.now) } : [];
  });
  const all = [...(stored?.retired ?? []), ...latest].filter(
    ({ ip }) => ip !== present.serverIP && ip !== present.router,
  );
  for (const ip of since.keys()) if (!all.some((each) => each.ip === ip)) since.delete(ip);
  for (const { ip } of all) if (!since.has(ip)) since.set(ip, clock.elapsed);

  const leaseMs = (settings?.leaseSeconds ?? Infinity) * 1_000;
  const left = (ip: string) => (since.get(ip) ?? 0) + leaseMs - clock.elapsed;
  const retired = all.filter(({ ip }) => left(ip) > 0).slice(-MOST_RETIRED);
  return {
    fields: { ...present, retired: retired.length > 0 ? retired : undefined },
    addresses: retired.flatMap(({ ip }) => parseIpv4(ip) ?? []),
    recheckInMs:
      retired.length > 0
        ? Math.min(LONGEST_WAIT_MS, ...retired.map(({ ip }) => left(ip)))
        : undefined,
  };
}

/** A timer cannot wait for a year. */
const LONGEST_WAIT_MS = 24 * 3_600_000;
