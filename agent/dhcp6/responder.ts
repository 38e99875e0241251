// The packet path from a known sender on: find the lease, decide, encode, send.
import type { Ipv6 } from '../../shared/address6.ts';
import type { PoolConfig6 } from '../pool/config.ts';
import { Delays } from '../pool/delays.ts';
import type { ServedLease } from '../pool/leases.ts';
import type { ServedPool } from '../pool/served-pool.ts';
import type { PoolSource } from '../pool/source.ts';
import type { Activity } from '../status/activity.ts';
import type { GuestFindings } from '../status/findings.ts';
import { charge } from '../system/guest-rate-limit.ts';
import {
  commits,
  decide,
  isAnswer,
  isDenial,
  matchAddresses,
  type AddressMatch,
  type Decision,
  type Server,
} from './decide.ts';
import type { Neighbour } from './neighbours.ts';
import { encodeOption, encodePoolOptions, serverDuid } from './options.ts';
import { OPTION } from './protocol.ts';
import { encodeReply, type ReplyTemplate } from './reply.ts';
import type { Request } from './request.ts';
import type { Handled, Traffic } from './traffic.ts';

export interface ResponderOptions {
  pool: Pick<ServedPool, 'config6' | 'leases6'>;
  source: Pick<PoolSource, 'key' | 'freshness' | 'confirm'>;
  activity: Activity<Ipv6>;
  findings: GuestFindings<Ipv6>;
  traffic: Traffic;
  /** Returns false if there is no room for the packet. */
  send: (packet: Buffer, to: string) => boolean;
}

interface PendingRequest {
  readonly request: Request;
  readonly sender: Neighbour;
  readonly receivedAt: number;
}

export class Responder {
  readonly #options: ResponderOptions;
  readonly #delays: Delays<PendingRequest>;
  #template: (ReplyTemplate & Server & { config: PoolConfig6 }) | undefined;

  constructor(options: ResponderOptions) {
    this.#options = options;
    this.#delays = new Delays(options.source);
  }

  receive(request: Request, sender: Neighbour): void {
    const { pool, source, activity, traffic } = this.#options;
    const pending = { request, sender, receivedAt: performance.now() };
    const lease = pool.leases6.get(sender.mac);
    if (!lease) return this.#answer(pending, lease);

    const informing = request.type === 'INFORMATION_REQUEST';
    if (!charge(activity.recordOf(sender.mac), informing, pending.receivedAt)) {
      traffic.decided(handledOf(pending, lease), 'rate_limited');
    } else if (source.freshness.isCurrent()) {
      this.#answer(pending, lease);
    } else if (!this.#delays.defer(pending, this.#answerLate)) {
      traffic.lost('overloaded', sender.address);
    }
  }

  readonly #answerLate = (pending: PendingRequest, confirmed?: boolean) =>
    this.#answer(pending, this.#options.pool.leases6.get(pending.sender.mac), confirmed);

  /** `confirmed` is the result of a check of the ledger, if one has been made since the request. */
  #answer(
    pending: PendingRequest,
    lease: ServedLease<Ipv6> | undefined,
    confirmed?: boolean,
  ): void {
    const { pool, source, activity, traffic, send } = this.#options;
    const { request, sender } = pending;
    const config = pool.config6;
    if (!config || !lease) {
      activity.unknownAsked(sender.mac, request.type);
      return traffic.decided(handledOf(pending, lease), 'unknown_mac');
    }

    const template = this.#templateOf(config);
    const leased = lease.address;
    const match = matchAddresses(request, leased);
    const mayDeny = match.other !== undefined && (confirmed ?? source.freshness.isCurrent());
    const decision = decide(request, match, template, mayDeny);
    if (isDenial(decision) && !confirmed) return this.#delays.confirm(pending, this.#answerLate);
    if (isAnswer(decision)) {
      const sent = send(encodeReply(request, decision, match, leased, template), sender.address);
      if (sent) traffic.sent.add(decision === 'ADVERTISE' ? decision : 'REPLY');
      else traffic.lost('overloaded', sender.address);
    }
    this.#record(pending, match, decision, lease, config);
  }

  #templateOf(config: PoolConfig6): ReplyTemplate & Server {
    if (this.#template?.config !== config) {
      const duid = serverDuid(this.#options.source.key);
      const options = encodePoolOptions(config.settings);
      const serverId = encodeOption(OPTION.serverId, duid);
      this.#template = { config, duid, serverId, options, prefix: config.prefix };
    }
    return this.#template;
  }

  #record(
    pending: PendingRequest,
    match: AddressMatch,
    decision: Decision,
    lease: ServedLease<Ipv6>,
    { settings }: PoolConfig6,
  ): void {
    const { activity, findings, traffic } = this.#options;
    const { request, sender, receivedAt } = pending;
    const handled = handledOf(pending, lease, match);
    const record = activity.recordOf(sender.mac);
    record.asked = request.type;
    record.askedAt = receivedAt;
    record.askedFor = handled.requested ?? 0;
    record.answered = isAnswer(decision) ? decision : undefined;
    record.dropped = isAnswer(decision) ? undefined : decision;
    traffic.decided(handled, decision);

    if (commits(request, match, decision)) {
      activity.acked(sender.mac, record, lease.address, settings.leaseSeconds);
    } else if (request.type === 'DECLINE' && decision === 'REPLY' && match.namesLeased) {
      findings.declined(sender.mac, lease.address);
      traffic.conflict(handled);
    }
  }
}

function handledOf(
  { request, sender }: PendingRequest,
  lease: ServedLease<Ipv6> | undefined,
  match?: AddressMatch,
): Handled {
  const leased = lease?.address;
  const requested = match?.other ?? (match?.namesLeased ? leased : undefined);
  return { type: request.type, from: sender.address, mac: sender.mac, leased, requested };
}
