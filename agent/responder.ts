// The packet path: decode, find the lease, decide, encode, send. No lease waits for the API.
import type { Logger } from '../shared/log.ts';
import { decide, destinationOf, isReply, type Conduct, type Destination } from './dhcp/decide.ts';
import type { ReplyType } from './dhcp/protocol.ts';
import { encodeReply } from './dhcp/reply.ts';
import { decodeRequest, type Request } from './dhcp/request.ts';
import { formatMac } from './leases.ts';
import type { Offering, ServedPool } from './served-pool.ts';
import type { PoolSource } from './sources/source.ts';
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
const MOST_AWAITING_CONFIRMATION = 1_024;

export class Responder {
  readonly #pool: Pick<ServedPool, 'offering' | 'leases'>;
  readonly #source: Pick<PoolSource, 'confirm'>;
  readonly #traffic: Traffic;
  readonly #log: Logger;
  #deferred = 0;
  #awaitingConfirmation = 0;
  #warnedAbout: Offering | undefined;

  constructor(
    pool: Pick<ServedPool, 'offering' | 'leases'>,
    source: Pick<PoolSource, 'confirm'>,
    traffic: Traffic,
    log: Logger,
  ) {
    this.#pool = pool;
    this.#source = source;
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

  /**
   * An owner that has just been cut off from the API still counts as current, and would refuse an
   * address that the other replica has rightly given. So a NAK needs a check made after the request.
   */
  #confirmThenAnswer(request: Request, wire: Wire): void {
    const answer = (confirmed: boolean) => {
      const conduct = wire.conduct();
      this.#answer(request, { ...conduct, mayNak: conduct.mayNak && confirmed }, wire, confirmed);
    };
    if (this.#awaitingConfirmation >= MOST_AWAITING_CONFIRMATION) return answer(false);
    this.#awaitingConfirmation++;
    void this.#source.confirm().then((confirmed) => {
      this.#awaitingConfirmation--;
      answer(confirmed);
    });
  }

  #answer(request: Request, conduct: Conduct, wire: Wire, confirmed = false): void {
    const { offering, leases } = this.#pool;
    const lease = leases.get(request.chaddr);
    if (!offering || !lease) return this.#traffic.decided(request, 'unknown_mac', undefined);

    const verdict = decide(request, lease.address, offering.link, conduct);
    if (verdict === 'NAK' && !confirmed) return this.#confirmThenAnswer(request, wire);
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
