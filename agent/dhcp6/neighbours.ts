// Finds the MAC behind a link-local address. A UDP socket cannot see it, and neither a private address
// nor a DUID holds it, so the kernel is made to ask.
//
// A MAC is believed only while the kernel has that very entry, so a reply goes to the MAC whose lease it
// holds. Entries are deleted about a second after use. That keeps them from filling a table that the
// whole node shares, and no false or outdated one outlasts a client's first retries.
import { LONGEST_TIMER_MS, sleep } from '../../shared/clock.ts';
import { Wakeup } from '../system/wakeup.ts';
import { isLinkLocal, type Entry } from './neighbour-table.ts';

export interface Neighbour {
  /** Link-local, without a zone. */
  readonly address: string;
  readonly mac: number;
}

export type LookUpFailure = 'not_link_local' | 'no_neighbour' | 'overloaded';

export interface NeighboursOptions<Message> {
  /** Makes the kernel ask for an address. */
  probe: (address: string) => void;
  /** Deletes what the kernel has learnt, and returns the rest. Undefined if that fails. */
  empty: () => Promise<Entry[] | undefined>;
  hasLease: (mac: number) => boolean;
  onKnown: (message: Message, sender: Neighbour) => void;
  onFailure: (reason: LookUpFailure, address: string) => void;
}

interface LookUp<Message> {
  readonly messages: Message[];
  readonly startedAt: number;
  firstProbedAt: number | undefined;
  /** Whether the address has been probed since the last sweep. */
  probed: boolean;
}

/** The limit between two sweeps. By default the kernel has room for 1,024 entries. */
export const MAX_PROBES = 256;
/** How many messages may wait. The limit is doubled for addresses that have been served before. */
export const MAX_WAITING = 1_024;
const MAX_WAITING_PER_ADDRESS = 128;
const SWEEP_AFTER_MS = 750;
const LEAST_SWEEP_GAP_MS = 100;
/** How long an address may take to answer: usually, and while others wait for their turn. */
const TIMEOUT_MS = { usual: 2_500, crowded: LEAST_SWEEP_GAP_MS / 2 };

export class Neighbours<Message> {
  readonly #options: NeighboursOptions<Message>;
  readonly #learnt = new Map<string, Neighbour>();
  readonly #permanent = new Map<string, Neighbour>();
  /** Entries that no look-up asked for. The kernel would not ask again, so they must go first. */
  readonly #unasked = new Set<string>();
  readonly #lookUps = new Map<string, LookUp<Message>>();
  /** The address that each MAC with a lease last had. In a crowd, these are looked up first. */
  readonly #lastAddresses = new Map<number, string>();
  readonly #familiar = new Set<string>();
  readonly #used = new Wakeup();
  readonly #urgent = new Wakeup();
  #waiting = 0;
  #probes = 0;
  #crowded = false;
  #sweeping = true;

  constructor(options: NeighboursOptions<Message>) {
    this.#options = options;
  }

  /** Hands the message on with its sender: at once if that is known, or after a look-up. */
  identify(address: string, message: Message): void {
    const { onKnown, onFailure } = this.#options;
    const known = this.#learnt.get(address) ?? this.#permanent.get(address);
    if (known) return onKnown(message, known);
    if (!isLinkLocal(address)) return onFailure('not_link_local', address);

    const lookUp = this.#lookUps.get(address);
    const room = this.#familiar.has(address) ? 2 * MAX_WAITING : MAX_WAITING;
    if (this.#waiting >= room) this.#crowd();
    if (this.#waiting >= room || lookUp?.messages.length === MAX_WAITING_PER_ADDRESS) {
      return onFailure('overloaded', address);
    }
    this.#waiting++;
    if (lookUp) return void lookUp.messages.push(message);
    const startedAt = performance.now();
    const started = { messages: [message], startedAt, firstProbedAt: undefined, probed: false };
    this.#lookUps.set(address, started);
    this.#probe(address, started);
  }

  /** Call with each change of the kernel's table. */
  entryChanged({ address, mac, kind }: Entry): void {
    if (kind === 'learnt' && (this.#sweeping || this.#learnt.get(address)?.mac === mac)) return;
    this.#learnt.delete(address);
    this.#permanent.delete(address);
    this.#unasked.delete(address);
    if (mac === undefined) return;
    if (kind === 'permanent') return this.#found(this.#permanent, { address, mac });
    if (this.#lookUps.get(address)?.probed) return this.#found(this.#learnt, { address, mac });
    if (this.#unasked.size < MAX_PROBES) this.#unasked.add(address);
    else this.#hurry();
  }

  /** Call after each new version of the pool. */
  leasesChanged(): void {
    for (const mac of this.#lastAddresses.keys())
      if (!this.#options.hasLease(mac)) this.#forget(mac);
  }

  /** Sweeps at the start and after each use, until aborted. Nothing is looked up without this. */
  async run(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      await this.#sweep();
      await sleep(LEAST_SWEEP_GAP_MS, signal);
      await this.#used.wait(LONGEST_TIMER_MS, signal);
      await this.#urgent.wait(SWEEP_AFTER_MS, signal);
    }
  }

  #probe(address: string, lookUp: LookUp<Message>): void {
    if (this.#sweeping) return;
    if (this.#unasked.has(address)) return this.#hurry();
    if (this.#probes >= MAX_PROBES) return this.#crowd();
    this.#probes++;
    lookUp.probed = true;
    lookUp.firstProbedAt ??= performance.now();
    this.#options.probe(address);
    this.#used.wake();
  }

  #crowd(): void {
    this.#crowded = true;
    this.#hurry();
  }

  #hurry(): void {
    this.#used.wake();
    this.#urgent.wake();
  }

  #found(table: Map<string, Neighbour>, neighbour: Neighbour): void {
    const { address, mac } = neighbour;
    table.set(address, neighbour);
    const messages = this.#end(address);
    if (messages.length > 0 && this.#options.hasLease(mac)) {
      this.#forget(mac);
      this.#lastAddresses.set(mac, address);
      this.#familiar.add(address);
    }
    for (const message of messages) this.#options.onKnown(message, neighbour);
  }

  #forget(mac: number): void {
    this.#familiar.delete(this.#lastAddresses.get(mac) ?? '');
    this.#lastAddresses.delete(mac);
  }

  #end(address: string): Message[] {
    const messages = this.#lookUps.get(address)?.messages ?? [];
    this.#lookUps.delete(address);
    this.#waiting -= messages.length;
    return messages;
  }

  /** Messages wait meanwhile, since a reply is lost with an entry that is still being resolved. */
  async #sweep(): Promise<void> {
    this.#sweeping = true;
    this.#giveUp();
    this.#learnt.clear();
    this.#unasked.clear();
    const permanent = await this.#options.empty();
    if (permanent) this.#permanent.clear();
    for (const entry of permanent ?? []) this.entryChanged(entry);
    this.#sweeping = this.#crowded = false;
    this.#probes = 0;
    for (const familiar of [true, false]) {
      for (const [address, lookUp] of this.#lookUps) {
        if (this.#familiar.has(address) === familiar) this.#probe(address, lookUp);
      }
    }
  }

  #giveUp(): void {
    const now = performance.now();
    for (const [address, lookUp] of this.#lookUps) {
      lookUp.probed = false;
      const yields = this.#crowded && now - (lookUp.firstProbedAt ?? now) >= TIMEOUT_MS.crowded;
      if (!yields && now - lookUp.startedAt < TIMEOUT_MS.usual) continue;
      this.#end(address).forEach(() => this.#options.onFailure('no_neighbour', address));
    }
  }
}
