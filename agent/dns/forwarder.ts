// Passes a query to the pool's servers, one after another, until one has an answer.
import { FIELD, FLAG, RCODE, type Transport } from './protocol.ts';
import type { Query } from './query.ts';
import { Quota } from './quota.ts';
import type { Traffic, UpstreamOutcome } from './traffic.ts';
import type { Ask, OnReply } from './upstream.ts';

export interface Upstreams {
  /** The server address. */
  from: string;
  servers: string[];
}

/** After this time the next server is asked. The earlier servers may still answer. */
const NEXT_SERVER_MS = 700;
/** The client gets SERVFAIL before a stub resolver's own timeout of 5 s. */
const GIVE_UP_MS = 4_000;
/** How long a server that did not answer is asked last. */
const DEMOTION_MS = 30_000;

const IN_FLIGHT = { total: 512, perClient: 128, perClientWhenScarce: 8 };
const EACH_SECOND = { total: 4_000, perClient: 1_000, perClientWhenScarce: 20 };

/** After one of these answers, the next server is asked. */
const FAILURES = new Set<number>([RCODE.SERVFAIL, RCODE.NOTIMP, RCODE.REFUSED]);

function outcomeOf(reply: Buffer | undefined): UpstreamOutcome {
  if (!reply) return 'silent';
  return FAILURES.has(reply.readUInt16BE(FIELD.flags) & FLAG.rcode) ? 'failed' : 'answered';
}

export class Forwarder {
  readonly #ask: Ask;
  readonly #traffic: Pick<Traffic, 'asked'>;
  readonly #inFlight = new Quota(IN_FLIGHT);
  readonly #thisSecond = new Quota(EACH_SECOND);
  readonly #demoted = new Map<string, NodeJS.Timeout>();
  readonly #cancels = new Set<() => void>();

  constructor(ask: Ask, traffic: Pick<Traffic, 'asked'>) {
    this.#ask = ask;
    this.#traffic = traffic;
  }

  get inFlight(): number {
    return this.#inFlight.taken;
  }

  /** Returns false, and does nothing, if the client or all together are over a limit. */
  forward(
    query: Query,
    client: string,
    transport: Transport,
    upstreams: Upstreams,
    onReply: OnReply,
  ): boolean {
    if (!this.#admit(client)) return false;
    const isDemoted = (server: string) => Number(this.#demoted.has(server));
    const unasked = upstreams.servers.toSorted((a, b) => isDemoted(a) - isDemoted(b));
    /** How to close the socket of each server that is awaited. */
    const awaited = new Map<string, () => void>();
    let failure: Buffer | undefined;

    const askNext = () => {
      const to = unasked.shift();
      if (!to) return;
      const route = { transport, from: upstreams.from, to };
      awaited.set(
        to,
        this.#ask(query, route, (reply) => heard(to, reply)),
      );
      nextServerTimer.refresh();
    };
    const heard = (server: string, reply: Buffer | undefined) => {
      const close = awaited.get(server);
      if (!close) return;
      const overtaken = [...awaited.keys()].slice(0, [...awaited.keys()].indexOf(server));
      awaited.delete(server);
      close();
      const outcome = outcomeOf(reply);
      this.#note(server, outcome);
      if (outcome === 'answered') return finish(reply, overtaken);
      failure = reply ?? failure;
      askNext();
      if (awaited.size === 0) finish(failure, []);
    };
    const finish = (reply: Buffer | undefined, silent: string[]) => {
      for (const server of silent) this.#note(server, 'silent');
      cancel();
      onReply(reply);
    };
    const cancel = () => {
      [nextServerTimer, deadline].forEach(clearTimeout);
      const closers = [...awaited.values()];
      awaited.clear();
      for (const close of closers) close();
      this.#cancels.delete(cancel);
      this.#inFlight.release(client);
    };

    const nextServerTimer = setTimeout(askNext, NEXT_SERVER_MS);
    const deadline = setTimeout(() => finish(failure, [...awaited.keys()]), GIVE_UP_MS);
    this.#cancels.add(cancel);
    askNext();
    return true;
  }

  /** Drops the queries that are under way. */
  cancelAll(): void {
    for (const cancel of this.#cancels) cancel();
  }

  #admit(client: string): boolean {
    if (!this.#inFlight.take(client)) return false;
    if (this.#thisSecond.taken === 0) setTimeout(() => this.#thisSecond.clear(), 1_000).unref();
    if (this.#thisSecond.take(client)) return true;
    this.#inFlight.release(client);
    return false;
  }

  /**
   * Only silence demotes a server. A server that fails one name is still up, and any guest can find
   * such a name.
   */
  #note(server: string, outcome: UpstreamOutcome): void {
    this.#traffic.asked(server, outcome);
    clearTimeout(this.#demoted.get(server));
    if (outcome !== 'silent') return void this.#demoted.delete(server);
    const expiry = setTimeout(() => this.#demoted.delete(server), DEMOTION_MS);
    this.#demoted.set(server, expiry.unref());
  }
}
