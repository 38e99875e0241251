// The agent's HTTP port: probes, metrics, and what it reports of itself.
import type { AgentStatus } from '../../shared/agent-report.ts';
import { serveHttp } from '../../shared/http.ts';
import type { Logger } from '../../shared/log.ts';
import { VERSION } from '../../shared/program.ts';
import { isIpv6AddressOf } from '../link/ipv6.ts';
import type { Link } from '../link/link.ts';
import type { ServedPool } from '../pool/served-pool.ts';
import type { PoolSource } from '../pool/source.ts';
import type { Activity } from './activity.ts';
import type { Findings } from './findings.ts';
import { dumpLeases } from './lease-dump.ts';
import { createMetrics, type PacketCounts } from './metrics.ts';

export interface HttpPortFlags {
  name: string;
  nic: string;
  httpPort: number;
  dryRun?: boolean;
  enableCacheDumpApi?: boolean;
}

/** The parts of the agent that it reports on. */
export interface Reported {
  source: PoolSource;
  pool: ServedPool;
  link: Link;
  activity: Activity;
  findings: Findings;
  dhcp4: { readonly traffic: PacketCounts; readonly silent: boolean };
}

/** Resolves once listening, to a function that closes the port. */
export function openHttpPort(
  flags: HttpPortFlags,
  parts: Reported,
  log: Logger,
): Promise<() => void> {
  const { source, pool, link, activity, dhcp4 } = parts;
  return serveHttp({
    port: flags.httpPort,
    log,
    metrics: createMetrics({ source, pool, link, traffic: dhcp4.traffic }),
    unready: () => (flags.dryRun ? whyDryRunIsUnready(source) : link.unready),
    refuses: (address) => isIpv6AddressOf(flags.nic, address),
    routes: {
      status: () => reportStatus(flags, parts),
      activity: ([mac = '']) => activity.report(mac),
      unknown: () => activity.reportUnknown(),
      acks: () => activity.reportAcks(),
      ...(flags.enableCacheDumpApi && { leases: () => dumpLeases(pool) }),
    },
  });
}

const DRY_RUN_PATIENCE_MS = 2_000;

/** A dry run is Ready whatever the pool's state, but gives the first read a moment to finish. */
function whyDryRunIsUnready({ freshness }: PoolSource): string | undefined {
  return freshness.isCurrent() || freshness.ageMs() > DRY_RUN_PATIENCE_MS ? undefined : 'starting';
}

function reportStatus(
  flags: HttpPortFlags,
  { source, pool, link, findings, dhcp4 }: Reported,
): AgentStatus {
  const muted = dhcp4.silent ? 'a standby that has long been stale' : undefined;
  const reason = flags.dryRun ? 'this is a dry run' : (link.unready ?? muted);
  const seen = link.report();
  return {
    name: flags.name,
    ippool: source.key,
    version: VERSION,
    role: link.role,
    current: source.freshness.isCurrent(),
    serving: reason === undefined,
    reason,
    leases: pool.leases.size,
    vlan: seen && findings.report(seen, pool.leases),
  };
}
