// The packet path: decode, find the lease, decide, encode, send. No lease waits for the API.
import type { Logger } from '../../shared/log.ts';
import { formatMac, type Lease } from '../pool/leases.ts';
import type { PoolConfig, ServedPool } from '../pool/served-pool.ts';
import type { PoolSource } from '../pool/source.ts';
import type { Activity } from '../status/activity.ts';
import type { Findings } from '../status/findings.ts';
import { decide, destinationOf, isReply, type Decision, type Destination } from './decide.ts';
import { encodePoolOptions } from './options.ts';
import type { Permissions } from './permissions.ts';
import type { ReplyType } from './protocol.ts';
import { withinRate } from './rate-limit.ts';
import { encodeReply, type ReplyTemplate } from './reply.ts';
import { decodeRequest, type Request } from './request.ts';
import type { Traffic } from './traffic.ts';

export interface ResponderOptions {
  pool: Pick<ServedPool, 'config' | 'leases' | 'wasServer'>;
  source: Pick<PoolSource, 'confirm'>;
  activity: Activity;
  findings: Findings;
  traffic: Traffic;
  log: Logger;
}

/** The network, as the packet path sees it. */
export interface Sender {
  readonly mtu: number;
  permissions(): Permissions;
  /** Returns false if there is no room for the packet. */
  send(packet: Buffer, to: Destination): boolean;
}

interface Question {
  readonly request: Request;
  readonly receivedAt: number;
  readonly sender: Sender;
}

/** Long enough for a busy current replica to answer first; far below any client's retry time. */
export const DEFERRAL_MS = 200;
const MOST_DEFERRED = 4_096;
const MOST_AWAITING_CONFIRMATION = 1_024;

export class Responder {
  readonly #pool: ResponderOptions['pool'];
  readonly #source: ResponderOptions['source'];
  readonly #activity: Activity;
  readonly #findings: Findings;
  readonly #traffic: Traffic;
  readonly #log: Logger;
  #deferred = 0;
  #awaitingConfirmation = 0;
  #warnedAbout: PoolConfig | undefined;
  #template: (ReplyTemplate & { config: PoolConfig }) | undefined;

  constructor({ pool, source, activity, findings, traffic, log }: ResponderOptions) {
    this.#activity = activity;
    this.#findings = findings;
    this.#pool = pool;
    this.#source = source;
    this.#traffic = traffic;
    this.#log = log;
  }

  receive(packet: Buffer, from: string, sender: Sender): void {
    const request = decodeRequest(packet);
    if (typeof request === 'string') return this.#traffic.malformed(request, packet, from);

    const receivedAt = performance.now();
    const lease = this.#leaseOf(request);
    if (lease && !withinRate(request, this.#activity.recordOf(request.chaddr, lease), receivedAt)) {
      return this.#traffic.decided(request, 'rate_limited', lease.address);
    }
    const question = { request, receivedAt, sender };
    const permissions = sender.permissions();
    if (!permissions.defers || !lease) {
      this.#answer(question, lease, permissions);
    } else if (this.#deferred < MOST_DEFERRED) {
      this.#defer(question);
    } else {
      this.#traffic.countReceived(request.type);
      this.#traffic.overloaded();
    }
  }

  #leaseOf({ chaddr }: Request): Lease | undefined {
    return this.#pool.leases.get(chaddr);
  }

  /** The request waits, not the reply, so that a change of role or ledger meanwhile counts. */
  #defer(question: Question): void {
    this.#deferred++;
    setTimeout(() => {
      this.#deferred--;
      this.#answer(question, this.#leaseOf(question.request), question.sender.permissions());
    }, DEFERRAL_MS);
  }

  /**
   * An owner that has just been cut off from the API still counts as current, and would refuse an
   * address that the other replica has rightly given. So a NAK needs a check made after the request.
   */
  #confirmThenAnswer(question: Question): void {
    const answer = (confirmed: boolean) => {
      const permissions = question.sender.permissions();
      const mayNak = permissions.mayNak && confirmed;
      this.#answer(
        question,
        this.#leaseOf(question.request),
        { ...permissions, mayNak },
        confirmed,
      );
    };
    if (this.#awaitingConfirmation >= MOST_AWAITING_CONFIRMATION) return answer(false);
    this.#awaitingConfirmation++;
    void this.#source.confirm().then((confirmed) => {
      this.#awaitingConfirmation--;
      answer(confirmed);
    });
  }

  #answer(
    question: Question,
    lease: Lease | undefined,
    permissions: Permissions,
    confirmed = false,
  ): void {
    const { request, sender } = question;
    const { config } = this.#pool;
    if (!config || !lease) {
      this.#activity.unknownAsked(request.chaddr, request.type);
      return this.#traffic.decided(request, 'unknown_mac', undefined);
    }

    const decision = decide(
      this.#asIfToUs(request, config),
      lease.address,
      config.server,
      permissions,
    );
    if (decision === 'NAK' && !confirmed) return this.#confirmThenAnswer(question);
    if (isReply(decision)) {
      const mtu = Math.min(sender.mtu, config.settings.mtu ?? sender.mtu);
      const { packet, omitted } = encodeReply(
        request,
        decision,
        lease,
        this.#templateOf(config),
        mtu,
      );
      this.#send(
        packet,
        decision,
        destinationOf(request, decision, lease.address, permissions),
        sender,
      );
      if (omitted.length > 0) this.#warnOnce(config, request, omitted);
    }
    this.#record(question, decision, lease, config);
    this.#traffic.decided(request, decision, lease.address);
  }

  /** A guest may still name the address that the server had before an edit. */
  #asIfToUs(request: Request, { server }: PoolConfig): Request {
    const { serverId } = request;
    const former = serverId && serverId !== server.serverIP && this.#pool.wasServer(serverId);
    return former ? { ...request, serverId: server.serverIP } : request;
  }

  #templateOf(config: PoolConfig): ReplyTemplate {
    if (this.#template?.config !== config) {
      const { server, settings, ntp } = config;
      const options = encodePoolOptions(server, settings, ntp);
      this.#template = { config, options, boot: settings.boot };
    }
    return this.#template;
  }

  #record(question: Question, decision: Decision, lease: Lease, { settings }: PoolConfig): void {
    const { request, receivedAt } = question;
    const leased = lease.address;
    const record = this.#activity.recordOf(request.chaddr, lease);
    record.asked = request.type;
    record.askedAt = receivedAt;
    record.askedFor = request.requestedAddress ?? request.ciaddr ?? 0;
    record.answered = isReply(decision) ? decision : undefined;
    record.dropped = isReply(decision) || decision === 'noted' ? undefined : decision;

    const { type, chaddr, serverId } = request;
    if (type === 'DECLINE' && decision === 'noted') this.#findings.declined(chaddr, leased);
    if (type !== 'REQUEST') return;
    if (decision === 'ACK') this.#activity.acked(chaddr, record, leased, settings.leaseSeconds);
    if (decision === 'other_server' && serverId) this.#findings.otherServers.set(chaddr, serverId);
  }

  #send(packet: Buffer, type: ReplyType, to: Destination, sender: Sender): void {
    if (sender.send(packet, to)) this.#traffic.countSent(type);
    else this.#traffic.overloaded();
  }

  #warnOnce(config: PoolConfig, request: Request, omitted: readonly number[]): void {
    if (this.#warnedAbout === config) return;
    this.#warnedAbout = config;
    this.#log.warn(
      { mac: formatMac(request.chaddr), omitted },
      'left out options that do not fit in the largest reply that this client accepts',
    );
  }
}
