// The agent's place on the VLAN: the NIC and the role. One loop compares them with what is wanted
// whenever the pool, the kernel's network state or the ownership changes, and tells the services.
import { isDeepStrictEqual } from 'node:util';
import { formatIpv4 } from '../../shared/address.ts';
import type { Role } from '../../shared/agent-report.ts';
import { sleep } from '../../shared/clock.ts';
import { messageOf } from '../../shared/errors.ts';
import type { Logger } from '../../shared/log.ts';
import type { Server } from '../../shared/checks/pool.ts';
import { runCommand } from '../system/command.ts';
import type { ServedPool } from '../pool/served-pool.ts';
import { Wakeup } from '../system/wakeup.ts';
import { arping } from './arp.ts';
import { changeNetwork, readNetwork, watchNetwork } from './iproute.ts';
import type { NetworkState, NicState } from './iproute.ts';
import { Ownership } from './ownership.ts';
import { planNetwork, type Presence } from './plan.ts';
import type { Attachment, Service } from './service.ts';

export interface LinkOptions {
  nic: string;
  pool: Pick<ServedPool, 'server' | 'unready'>;
  isNamed: () => boolean;
  services: Service[];
  log: Logger;
}

interface Attached extends Attachment {
  mtu: number;
  index: number;
  mac: string | undefined;
  ownership: Ownership;
  stop: AbortController;
}

const RESYNC_MS = 30_000;
const RETRY_MS = 1_000;
/** Lets a burst of kernel events, such as the echo of our own changes, pass as one. */
const SETTLE_MS = 20;
/** A release, a set-up, and a spare for a change that came between reading and writing. */
const MOST_ROUNDS = 3;

export class Link {
  role: Role = 'idle';

  readonly #options: LinkOptions;
  readonly #wakeup = new Wakeup();
  #attachment: Attached | undefined;
  #idleReason: string | undefined = 'starting';
  /** Whether the NIC may have our address. At the start it may, from a run that was killed. */
  #mayHoldAddress = true;
  #seenIndex: number | undefined;

  constructor(options: LinkOptions) {
    this.#options = options;
  }

  /** Why the services are not running, or undefined if they are. */
  get unready(): string | undefined {
    return this.#idleReason;
  }

  /** Call after each change of the pool. A change of its ledger alone costs nothing here. */
  reconsider(): void {
    this.#attachment?.ownership.reconsider();
    if (!this.#attachment || !this.#servesPool(this.#attachment)) this.#wakeup.wake();
  }

  /** Serves until aborted, then takes the address off the NIC. */
  async run(signal: AbortSignal): Promise<void> {
    const watching = watchNetwork(() => this.#wakeup.wake(), signal);
    while (!signal.aborted) {
      const pause = await this.#converge().then(
        () => RESYNC_MS,
        (error: unknown) => this.#failed(error),
      );
      await sleep(SETTLE_MS, signal);
      await this.#wakeup.wait(pause, signal);
    }
    await this.#withdraw('stopping', 'info').catch((error: unknown) => this.#failed(error));
    await watching;
  }

  async #converge(): Promise<void> {
    const { pool, nic: name } = this.#options;
    const { server, unready } = pool;
    if (!server) return this.#withdraw(unready ?? 'no pool', 'info');

    const state = await this.#readRaisingNewNic();
    const { nic } = state;
    if (!nic) return this.#withdraw(`NIC ${name} does not exist; waiting for it`, 'warn');
    if (!nic.up) return this.#withdraw(`NIC ${name} is down`, 'warn');
    if (!nic.carrier) return this.#withdraw(`NIC ${name} has no carrier`, 'warn');

    const held = this.#attachment;
    if (held && this.#servesPool(held) && held.index === nic.index && held.mac === nic.mac) {
      held.mtu = nic.mtu;
      return this.#assertRole(held, state);
    }
    this.#detach();
    return this.#attach(server, nic, state);
  }

  #servesPool(attachment: Attachment): boolean {
    return isDeepStrictEqual(attachment.server, this.#options.pool.server);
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

  async #attach(server: Server, nic: NicState, state: NetworkState): Promise<void> {
    const { nic: name, isNamed, services, log } = this.#options;
    const onChange = () => this.#wakeup.wake();
    const ownership = new Ownership({ arp: arping(name, server.serverIP), isNamed, onChange, log });
    const { mtu, index, mac } = nic;
    const attachment = {
      nic: name,
      server,
      mtu,
      index,
      mac,
      ownership,
      stop: new AbortController(),
    };
    this.#attachment = attachment;
    try {
      for (const service of services) await service.reserve?.();
      this.#mayHoldAddress = true;
      await this.#finishChecksumsInSoftware();
      // Even a standby needs the local route for a moment: without it, binding fails.
      await this.#configure(state, { server, answersArp: true });
      for (const service of services) await service.attached(attachment);
    } catch (error) {
      this.#detach();
      throw error;
    }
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
  async #assertRole({ server, ownership }: Attached, state: NetworkState): Promise<void> {
    const answersArp = ownership.wanted;
    // Stop unicasting before giving the address up; start only once it is held.
    if (!answersArp) this.#become('standby', server, ownership);
    await this.#configure(state, { server, answersArp });
    if (answersArp) this.#become('owner', server, ownership);
    this.#idleReason = undefined;
  }

  #become(role: Exclude<Role, 'idle'>, server: Server, ownership: Ownership): void {
    if (role === this.role) return;
    this.role = role;
    ownership.holding(role === 'owner');
    const { nic, services, log } = this.#options;
    for (const service of services) service.roleChanged(role);
    log.info({ role, nic, serverIP: formatIpv4(server.serverIP) }, `serving as ${role}`);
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
    if (!this.#attachment) return;
    this.#attachment.stop.abort();
    for (const service of this.#options.services) service.detached();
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
