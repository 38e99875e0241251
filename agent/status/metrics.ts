import { Counter, Gauge, Registry } from 'prom-client';
import type { Role } from '../../shared/agent-report.ts';
import type { ServedPool } from '../pool/served-pool.ts';
import type { PoolSource } from '../pool/source.ts';

/** By message type, and by reason. */
export interface PacketCounts {
  readonly received: Record<string, number>;
  readonly sent: Record<string, number>;
  readonly dropped: ReadonlyMap<string, number>;
  readonly conflicts: number;
}

export interface Measured {
  source: Pick<PoolSource, 'key' | 'freshness'>;
  pool: Pick<ServedPool, 'leases'>;
  link: { readonly role: Role };
  traffic: PacketCounts;
}

const ROLES: Role[] = ['owner', 'standby', 'idle'];

/** Every value is read at the scrape. */
export function createMetrics({ source, pool, link, traffic }: Measured): Registry {
  const registry = new Registry();
  registry.setDefaultLabels({ ippool: source.key });

  const family =
    (Kind: typeof Counter | typeof Gauge) =>
    (name: string, help: string, read: () => number | Iterable<[string, number]>, label = '') => {
      const metric: Counter | Gauge = new Kind({
        name: `vmdhcpagent_${name}`,
        help,
        labelNames: label ? [label] : [],
        registers: [registry],
        collect() {
          const values = read();
          metric.reset();
          if (typeof values === 'number') metric.inc(values);
          else for (const [key, value] of values) metric.inc({ [label]: key }, value);
        },
      });
    };
  const counter = family(Counter);
  const gauge = family(Gauge);

  const received = () => Object.entries(traffic.received);
  const sent = () => Object.entries(traffic.sent);
  const roles = () => ROLES.map((role): [string, number] => [role, Number(role === link.role)]);
  const contactAge = () => source.freshness.ageMs() / 1_000;

  counter('packets_received_total', 'Well-formed DHCP requests.', received, 'type');
  counter('packets_sent_total', 'DHCP replies.', sent, 'type');
  counter('packets_dropped_total', 'Packets left unanswered.', () => traffic.dropped, 'reason');
  counter('address_conflicts_total', 'Addresses declined as in use.', () => traffic.conflicts);
  gauge('leases', 'MACs that have an address.', () => pool.leases.size);
  gauge('role', "1 for this replica's role, 0 for the others.", roles, 'role');
  gauge('api_contact_age_seconds', 'Time since the pool was known to be current.', contactAge);
  return registry;
}
