// The DNS server: its index, its sockets, and what the pool's latest version has it say.
import { aborted } from '../../shared/clock.ts';
import { messageOf } from '../../shared/errors.ts';
import type { FeatureService } from '../link/feature.ts';
import type { ServedPool } from '../pool/served-pool.ts';
import { gauge, type Metric } from '../system/metric.ts';
import type { DnsParts } from './feature.ts';
import { Forwarder } from './forwarder.ts';
import { policyOf } from './policy.ts';
import { DNS_PORT } from './protocol.ts';
import { Quota } from './quota.ts';
import { Responder } from './responder.ts';
import { Strangers } from './strangers.ts';
import { CONNECTIONS, listenOnTcp } from './tcp.ts';
import { Traffic } from './traffic.ts';
import { listenOnUdp } from './udp.ts';
import { askUpstream } from './upstream.ts';

export class DnsService implements FeatureService {
  readonly metrics: Metric[];
  readonly #pool: ServedPool;
  readonly #traffic: Traffic;
  readonly #forwarder: Forwarder;
  readonly #connections = new Quota(CONNECTIONS);
  #responder: Responder | undefined;

  constructor({ pool, log }: DnsParts) {
    this.#pool = pool;
    this.#traffic = new Traffic(log);
    this.#forwarder = new Forwarder(askUpstream, this.#traffic);
    this.metrics = [
      ...this.#traffic.metrics,
      gauge(
        'dns_names',
        'Addresses that this replica answers for by name.',
        () => this.#responder?.policy.names.size ?? 0,
      ),
      gauge('dns_connections', 'Open DNS connections.', () => this.#connections.taken),
      gauge('dns_forwarding', 'Forwarded queries under way.', () => this.#forwarder.underWay),
    ];
  }

  async run(_nic: string, signal: AbortSignal, onServing: () => void): Promise<void> {
    const ended = new AbortController();
    const closers: (() => Promise<void>)[] = [];
    try {
      const responder = this.#follow(ended.signal);
      if (!responder || signal.aborted) return;
      const parts = { responder, traffic: this.#traffic };
      const { serverIP } = responder.policy;
      closers.push(
        await listenOnUdp(serverIP, parts, new Strangers(this.#pool)).catch(explain('UDP')),
      );
      closers.push(await listenOnTcp(serverIP, parts, this.#connections).catch(explain('TCP')));
      onServing();
      await aborted(signal);
    } finally {
      ended.abort();
      this.#responder = undefined;
      this.#forwarder.cancelAll();
      await Promise.all(closers.map((close) => close()));
    }
  }

  #follow(signal: AbortSignal): Responder | undefined {
    const policy = policyOf(this.#pool);
    if (!policy) return undefined;
    const responder = new Responder(policy, this.#forwarder, this.#traffic);
    this.#responder = responder;
    this.#pool.onChange(() => {
      responder.policy = policyOf(this.#pool) ?? responder.policy;
    }, signal);
    return responder;
  }
}

const explain = (protocol: string) => (error: unknown) => {
  throw new Error(`cannot listen on ${protocol} port ${DNS_PORT}: ${messageOf(error)}`);
};
