import type { Logger } from '../../shared/log.ts';
import type { Feature, Port } from '../link/feature.ts';
import type { ServedPool } from '../pool/served-pool.ts';
import { DNS_PORT } from './protocol.ts';

export interface DnsParts {
  pool: ServedPool;
  log: Logger;
}

/** Packets from one sender. No resolver comes near it. */
const PER_SECOND = 50_000;
const PROTOCOLS = ['udp', 'tcp'] as const;

const LISTENING = PROTOCOLS.map((protocol): Port => ({
  protocol,
  port: DNS_PORT,
  perSecond: PER_SECOND,
}));
const FORWARDING = PROTOCOLS.map((protocol): Port => ({
  protocol,
  port: DNS_PORT,
  outgoing: true,
}));

export function dnsFeature(parts: DnsParts): Feature {
  const { pool } = parts;
  return {
    name: 'dns',
    runsOn: 'owner',
    wanted: () => pool.config?.dnsServer !== undefined,
    ports: () =>
      pool.config?.dnsServer?.upstreams.length ? [...LISTENING, ...FORWARDING] : LISTENING,
    load: async () => new (await import('./service.ts')).DnsService(parts),
  };
}
