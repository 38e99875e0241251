// The packet path: decode, find the lease, decide, encode, send. Nothing on it waits.
import type { Logger } from '../shared/log.ts';
import { decide, destinationOf, isReply, type Conduct, type Destination } from './dhcp/decide.ts';
import type { ReplyType } from './dhcp/protocol.ts';
import { encodeReply } from './dhcp/reply.ts';
import { decodeRequest, type Request } from './dhcp/request.ts';
import { formatMac } from './leases.ts';
import type { Offering, ServedPool } from './served-pool.ts';
import type { Traffic } from './traffic.ts';

/** The network, as the packet path sees it. */
export interface Wire {
  readonly mtu: number;
  conduct(): Conduct;
  /** Returns false if there is no room for the packet. */
  send(packet: Buffer, to: Destination): boolean;
}

/** Long enough for a busy current replica to answer first; far below any client's retry time. */
export const DEFERRAL_MS = 200;
const MOST_DEFERRED = 4_096;

export class Responder {
  readonly #pool: Pick<ServedPool, 'offering' | 'leases'>;
  readonly #traffic: Traffic;
  readonly #log: Logger;
  #deferred = 0;
  #warnedAbout: Offering | undefined;

  constructor(pool: Pick<ServedPool, 'offering' | 'leases'>, traffic: Traffic, log: Logger) {
    this.#pool = pool;
    this.#traffic = traffic;
    this.#log = log;
  }

  receive(packet: Buffer, from: string, wire: Wire): void {
    const request = decodeRequest(packet);
    if (typeof request === 'string') return this.#traffic.malformed(request, packet, from);

    const conduct = wire.conduct();
    if (!conduct.defers || !this.#pool.leases.has(request.chaddr)) {
      this.#answer(request, conduct, wire);
    } else if (this.#deferred < MOST_DEFERRED) {
      this.#defer(request, wire);
    } else {
      this.#traffic.received[request.type]++;
      this.#traffic.overloaded();
    }
  }

  /** The request waits, not the reply, so that a change of role or ledger meanwhile counts. */
  #defer(request: Request, wire: Wire): void {
    this.#deferred++;
    setTimeout(() => {
      this.#deferred--;
      this.#answer(request, wire.conduct(), wire);
    }, DEFERRAL_MS);
  }

  #answer(request: Request, conduct: Conduct, wire: Wire): void {
    const { offering, leases } = this.#pool;
    const lease = leases.get(request.chaddr);
    if (!offering || !lease) return this.#traffic.decided(request, 'unknown_mac', undefined);

    const verdict = decide(request, lease.address, offering.link, conduct);
    if (isReply(verdict)) {
      const mtu = Math.min(wire.mtu, offering.settings.mtu ?? wire.mtu);
      const { packet, omitted } = encodeReply(request, verdict, lease, offering, mtu);
      this.#send(packet, verdict, destinationOf(request, verdict, lease.address, conduct), wire);
      if (omitted.length > 0) this.#warnOnce(offering, request, omitted);
    }
    lease.asked = request.type;
    lease.askedAtMs = Date.now();
    lease.askedFor = request.requestedAddress ?? request.ciaddr ?? 0;
    lease.verdict = verdict;
    this.#traffic.decided(request, verdict, lease.address);
  }

  #send(packet: Buffer, type: ReplyType, to: Destination, wire: Wire): void {
    if (wire.send(packet, to)) this.#traffic.sent[type]++;
    else this.#traffic.overloaded();
  }

  #warnOnce(offering: Offering, request: Request, omitted: readonly number[]): void {
    if (this.#warnedAbout === offering) return;
    this.#warnedAbout = offering;
    this.#log.warn(
      { mac: formatMac(request.chaddr), omitted },
      'left out options that do not fit in the largest reply that this client accepts',
    );
  }
}
