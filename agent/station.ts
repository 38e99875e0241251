// The agent's place on the VLAN: the NIC, the sockets and the role. One loop compares them with
// what is wanted whenever the pool, the kernel's network state or the ownership changes.
import { isDeepStrictEqual } from 'node:util';
import { formatIpv4 } from '../shared/address.ts';
import type { Role } from '../shared/agent-report.ts';
import { sleep } from '../shared/clock.ts';
import { messageOf } from '../shared/errors.ts';
import type { Logger } from '../shared/log.ts';
import type { Link } from '../shared/pool/addressing.ts';
import { runCommand } from './command.ts';
import { conductOf, type Freshness } from './conduct.ts';
import type { Conduct, Destination } from './dhcp/decide.ts';
import { Doorbell } from './doorbell.ts';
import { arping } from './net/arp.ts';
import { changeNetwork, readNetwork, watchNetwork } from './net/iproute.ts';
import type { NetworkState, NicState } from './net/iproute.ts';
import { planNetwork, type Presence } from './net/plan.ts';
import { DhcpSockets } from './net/sockets.ts';
import { Ownership } from './ownership.ts';
import type { Wire } from './responder.ts';
import type { ServedPool } from './served-pool.ts';

export interface StationOptions {
  nic: string;
  pool: Pick<ServedPool, 'link' | 'unready'>;
  freshness: Freshness;
  isNamed: () => boolean;
  onPacket: (packet: Buffer, from: string, wire: Wire) => void;
  onSendError: (error: Error) => void;
  log: Logger;
}

/** One spell of serving, with one address on one incarnation of the NIC. */
interface Attachment {
  link: Link;
  nic: NicState;
  sockets: DhcpSockets;
  ownership: Ownership;
  stop: AbortController;
}

const RESYNC_MS = 30_000;
const RETRY_MS = 1_000;
/** Lets a burst of kernel events, such as the echo of our own changes, pass as one. */
const SETTLE_MS = 20;
/** A release, a set-up, and a spare for a change that came between reading and writing. */
const MOST_ROUNDS = 3;

export class Station implements Wire {
  role: Role = 'idle';
  mtu = 0;

  readonly #options: StationOptions;
  readonly #doorbell = new Doorbell();
  #attachment: Attachment | undefined;
  #idleReason: string | undefined = 'starting';
  /** Whether the NIC may have our address. At the start it may, from a run that was killed. */
  #mayHoldAddress = true;
  #seenIndex: number | undefined;

  constructor(options: StationOptions) {
    this.#options = options;
  }

  /** Why no sockets are open, or undefined if they are. */
  get unready(): string | undefined {
    return this.#idleReason;
  }

  conduct(): Conduct {
    return conductOf(this.role, this.#options.freshness);
  }

  send(packet: Buffer, to: Destination): boolean {
    return this.#attachment?.sockets.send(packet, to) ?? false;
  }

  /** Call after each change of the pool. A change of its ledger alone costs nothing here. */
  reconsider(): void {
    this.#attachment?.ownership.reconsider();
    if (!this.#attachment || !this.#servesLink(this.#attachment)) this.#doorbell.ring();
  }

  /** Serves until aborted, then takes the address off the NIC. */
  async run(signal: AbortSignal): Promise<void> {
    const watching = watchNetwork(() => this.#doorbell.ring(), signal);
    while (!signal.aborted) {
      const pause = await this.#converge().then(
        () => RESYNC_MS,
        (error: unknown) => this.#failed(error),
      );
      await sleep(SETTLE_MS, signal);
      await this.#doorbell.wait(pause, signal);
    }
    await this.#withdraw('stopping', 'info').catch((error: unknown) => this.#failed(error));
    await watching;
  }

  async #converge(): Promise<void> {
    const { pool, nic: name } = this.#options;
    const { link, unready } = pool;
    if (!link) return this.#withdraw(unready ?? 'no pool', 'info');

    const state = await this.#readRaisingNewNic();
    const { nic } = state;
    if (!nic) return this.#withdraw(`NIC ${name} does not exist; waiting for it`, 'warn');
    if (!nic.up) return this.#withdraw(`NIC ${name} is down`, 'warn');
    if (!nic.carrier) return this.#withdraw(`NIC ${name} has no carrier`, 'warn');
    this.mtu = nic.mtu;

    const held = this.#attachment;
    if (
      held &&
      this.#servesLink(held) &&
      held.nic.index === nic.index &&
      held.nic.mac === nic.mac
    ) {
      return this.#assertRole(held, state);
    }
    this.#detach();
    return this.#attach(link, nic, state);
  }

  #servesLink(attachment: Attachment): boolean {
    return isDeepStrictEqual(attachment.link, this.#options.pool.link);
  }

  /** A NIC that arrives down is brought up. One that somebody takes down later is left down. */
  async #readRaisingNewNic(): Promise<NetworkState> {
    const name = this.#options.nic;
    const state = await readNetwork(name);
    const raise = state.nic && !state.nic.up && state.nic.index !== this.#seenIndex;
    if (raise) await changeNetwork([`link set dev ${name} up`]);
    this.#seenIndex = state.nic?.index;
    return raise ? readNetwork(name) : state;
  }

  async #attach(link: Link, nic: NicState, state: NetworkState): Promise<void> {
    const { nic: name, isNamed, onPacket, onSendError, log } = this.#options;
    const sockets = await DhcpSockets.open(link.serverIP, async () => {
      this.#mayHoldAddress = true;
      await this.#finishChecksumsInSoftware();
      // Even a standby needs the local route for a moment: without it, binding fails.
      await this.#configure(state, { link, answersArp: true });
    });
    const onChange = () => this.#doorbell.ring();
    const ownership = new Ownership({ arp: arping(name, link.serverIP), isNamed, onChange, log });
    const attachment = { link, nic, sockets, ownership, stop: new AbortController() };
    this.#attachment = attachment;
    sockets.listen({
      onPacket: (packet, from) => {
        if (this.role !== 'idle') onPacket(packet, from.address, this);
      },
      onError: onSendError,
    });
    void ownership.run(attachment.stop.signal);
    await this.#assertRole(attachment, await readNetwork(name));
  }

  /** Left to offload, a reply leaves a veth with an unfinished checksum, which BSD guests drop. */
  async #finishChecksumsInSoftware(): Promise<void> {
    const { nic, log } = this.#options;
    await runCommand('ethtool', ['-K', nic, 'tx', 'off']).catch((error: unknown) =>
      log.warn(`cannot turn off checksum offload on ${nic}: ${messageOf(error)}`),
    );
  }

  /** Also after each link change, which gives a standby its local route back. */
  async #assertRole({ link, ownership }: Attachment, state: NetworkState): Promise<void> {
    const answersArp = ownership.wanted;
    // Stop unicasting before giving the address up; start only once it is held.
    if (!answersArp) this.#become('standby', link, ownership);
    await this.#configure(state, { link, answersArp });
    if (answersArp) this.#become('owner', link, ownership);
    this.#idleReason = undefined;
  }

  #become(role: Role, link: Link, ownership: Ownership): void {
    if (role === this.role) return;
    this.role = role;
    ownership.holding(role === 'owner');
    const { nic, log } = this.#options;
    log.info({ role, nic, serverIP: formatIpv4(link.serverIP) }, `serving as ${role}`);
  }

  async #configure(known: NetworkState, wanted?: Presence): Promise<void> {
    const name = this.#options.nic;
    let commands = planNetwork(known, name, wanted);
    for (let round = 1; commands.length > 0; round++) {
      if (round > MOST_ROUNDS) throw new Error(`"ip ${commands[0]}" has no lasting effect`);
      this.#options.log.debug({ commands }, 'changing the network');
      await changeNetwork(commands);
      commands = planNetwork(await readNetwork(name), name, wanted);
    }
  }

  async #withdraw(reason: string, level: 'info' | 'warn'): Promise<void> {
    this.#detach();
    this.#goIdle(reason, level);
    if (!this.#mayHoldAddress) return;
    await this.#configure(await readNetwork(this.#options.nic));
    this.#mayHoldAddress = false;
  }

  #detach(): void {
    this.#attachment?.stop.abort();
    this.#attachment?.sockets.close();
    this.#attachment = undefined;
    this.role = 'idle';
  }

  #goIdle(reason: string, level: 'info' | 'warn'): void {
    if (reason !== this.#idleReason) this.#options.log[level](`not serving: ${reason}`);
    this.#idleReason = reason;
  }

  /** Sockets that work stay open: a failed `ip`, as when memory is short, is no reason to stop. */
  #failed(error: unknown): number {
    if (this.role === 'idle') this.#goIdle(messageOf(error), 'warn');
    else this.#options.log.warn(`cannot check ${this.#options.nic}: ${messageOf(error)}`);
    return RETRY_MS;
  }
}
