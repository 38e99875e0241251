import { Counter, Gauge, Registry } from 'prom-client';
import type { Role } from '../../shared/agent-report.ts';
import type { ServedPool } from '../pool/served-pool.ts';
import type { PoolSource } from '../pool/source.ts';
import { counter, gauge, type Metric } from '../system/metric.ts';

/** By message type, and by reason. */
export interface PacketCounts {
  readonly received: ReadonlyMap<string, number>;
  readonly sent: ReadonlyMap<string, number>;
  readonly dropped: ReadonlyMap<string, number>;
  readonly conflicts: number;
}

export interface Measured {
  source: Pick<PoolSource, 'key' | 'freshness'>;
  pool: Pick<ServedPool, 'leases'>;
  link: { readonly role: Role; readonly unready: string | undefined };
  dhcp4: { readonly traffic: PacketCounts; readonly metrics: Metric[] };
  /** A feature has none until its pool asks for it. */
  features: { readonly metrics: Metric[] };
}

const ROLES: Role[] = ['owner', 'standby', 'idle'];

export function createMetrics(measured: Measured): Pick<Registry, 'contentType' | 'metrics'> {
  const registry = new Registry();
  registry.setDefaultLabels({ ippool: measured.source.key });
  const own = metricsOf(measured);
  return {
    contentType: registry.contentType,
    metrics() {
      for (const metric of [...own, ...measured.features.metrics]) register(metric, registry);
      return registry.metrics();
    },
  };
}

function register(source: Metric, registry: Registry): void {
  const { type, help, label = '' } = source;
  const name = `vmdhcpagent_${source.name}`;
  if (registry.getSingleMetric(name)) return;
  const metric: Counter | Gauge = new (type === 'counter' ? Counter : Gauge)({
    name,
    help,
    labelNames: label ? [label] : [],
    registers: [registry],
    collect() {
      const values = source.read();
      metric.reset();
      if (typeof values === 'number') metric.inc(values);
      else for (const [key, value] of values) metric.inc({ [label]: key }, value);
    },
  });
}

function metricsOf({ source, pool, link, dhcp4 }: Measured): Metric[] {
  const { traffic } = dhcp4;
  const received = () => traffic.received;
  const sent = () => traffic.sent;
  const roles = () => ROLES.map((role): [string, number] => [role, Number(role === link.role)]);
  const serving = () => Number(link.unready === undefined);
  const contactAge = () => source.freshness.ageMs() / 1_000;
  return [
    counter('packets_received_total', 'Well-formed DHCP requests.', received, 'type'),
    counter('packets_sent_total', 'DHCP replies.', sent, 'type'),
    counter('packets_dropped_total', 'Packets left unanswered.', () => traffic.dropped, 'reason'),
    counter('address_conflicts_total', 'Addresses declined as in use.', () => traffic.conflicts),
    gauge('leases', 'MACs that have an address.', () => pool.leases.size),
    gauge('role', "1 for this replica's role, 0 for the others.", roles, 'role'),
    gauge('serving', '1 while this replica serves either family.', serving),
    gauge('api_contact_age_seconds', 'Time since the pool was known to be current.', contactAge),
    ...dhcp4.metrics,
  ];
}
