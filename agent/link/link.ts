// The agent's place on the VLAN: the NIC and the role. One loop compares them with what is wanted
// whenever the pool, the kernel's network state or the ownership changes, and tells the services.
import { setMaxListeners } from 'node:events';
import { isDeepStrictEqual } from 'node:util';
import { formatIpv4, type Ipv4, type Mac } from '../../shared/address.ts';
import type { Role, VlanReport } from '../../shared/agent-report.ts';
import type { Server } from '../../shared/checks/pool.ts';
import { sleep } from '../../shared/clock.ts';
import { messageOf } from '../../shared/errors.ts';
import type { Logger } from '../../shared/log.ts';
import type { ServedPool } from '../pool/served-pool.ts';
import type { PoolSource } from '../pool/source.ts';
import { Wakeup } from '../system/wakeup.ts';
import { arping } from './arp.ts';
import { Firewall } from './firewall.ts';
import { watchNetwork, type NetworkState, type NicState } from './iproute.ts';
import { Nic } from './nic.ts';
import { Ownership, type ClaimReport } from './ownership.ts';
import type { Attachment, Service } from './service.ts';

export interface LinkOptions {
  nic: string;
  /** This replica's. */
  name: string;
  pool: ServedPool;
  source: PoolSource;
  services: Service[];
  log: Logger;
}

export type LinkReport = ClaimReport & Pick<VlanReport, 'mac' | 'serverIP' | 'holdsServerIP'>;

interface Attached extends Attachment {
  mtu: number;
  index: number;
  mac: Mac | undefined;
  ownership: Ownership;
  stop: AbortController;
}

/** The kernel reports each change, so this is only for a report that was lost. */
const RESYNC_MS = 120_000;
const RETRY_MS = 1_000;
/** Lets a burst of kernel events, such as the echo of our own changes, pass as one. */
const SETTLE_MS = 20;

export class Link {
  role: Role = 'idle';

  readonly #options: LinkOptions;
  readonly #nic: Nic;
  readonly #firewall: Firewall;
  readonly #wakeup = new Wakeup();
  #attachment: Attached | undefined;
  #idleReason: string | undefined = 'starting';
  #heldAddress: Ipv4 | undefined;

  constructor(options: LinkOptions) {
    this.#options = options;
    this.#nic = new Nic(options.nic, options.log);
    this.#firewall = new Firewall(options.nic, options.log);
  }

  /** Why the services are not running, or undefined if they are. */
  get unready(): string | undefined {
    return this.#idleReason;
  }

  /** Undefined while idle. */
  report(): LinkReport | undefined {
    if (!this.#attachment || this.role === 'idle') return undefined;
    const { mac, server, ownership } = this.#attachment;
    const holdsServerIP = this.role === 'owner' && ownership.wanted;
    return { mac, serverIP: formatIpv4(server.serverIP), holdsServerIP, ...ownership.report() };
  }

  /** Call after each change of the pool. A change of its ledger alone starts no program here. */
  poolChanged(): void {
    if (!this.#attachment || !this.#servesPool(this.#attachment)) return this.#wakeup.wake();
    this.#attachment.ownership.reconsider();
    if (this.role === 'idle') return;
    for (const service of this.#options.services) service.poolChanged?.();
  }

  /** Serves until aborted, then leaves the NIC as it was found. */
  async run(signal: AbortSignal): Promise<void> {
    const watching = watchNetwork(() => this.#wakeup.wake(), this.#options.log, signal);
    while (!signal.aborted) {
      const pause = await this.#converge().then(
        () => RESYNC_MS,
        (error: unknown) => this.#failed(error),
      );
      await sleep(SETTLE_MS, signal);
      await this.#wakeup.wait(pause, signal);
    }
    await this.#withdraw('stopping', 'info', false).catch((error: unknown) => this.#failed(error));
    await Promise.all([this.#firewall.open(), watching]);
  }

  async #converge(): Promise<void> {
    const { pool, nic: name } = this.#options;
    const { server, unready } = pool;
    if (!server) return this.#withdraw(unready ?? 'no pool', 'info');

    const state = await this.#nic.readRaisingIfNew();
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

  async #attach(server: Server, nic: NicState, state: NetworkState): Promise<void> {
    const { services, source } = this.#options;
    const attachment = this.#newAttachment(server, nic);
    const { ownership, signal } = attachment;
    this.#attachment = attachment;
    try {
      // A replica serves as a standby while it probes. A standalone agent has no such role to fill.
      if (source.standalone) await ownership.start(signal);
      for (const service of services) await service.reserve?.();
      const presence = { server, role: ownership.wanted ? 'owner' : 'binding' } as const;
      [state] = await Promise.all([
        this.#nic.configure({ closed: this.#closes(server, state), presence }, state),
        this.#nic.finishChecksumsInSoftware(),
      ]);
      for (const service of services) await service.attached(attachment);
      await this.#takeRole(attachment, state);
    } catch (error) {
      this.#detach();
      throw error;
    }
    if (!source.standalone) void ownership.start(signal);
    await this.#guard(server, state);
  }

  #newAttachment(server: Server, { mtu, index, mac }: NicState): Attached {
    const { nic, name, pool, source, log } = this.#options;
    const ownership = new Ownership({
      serverIP: server.serverIP,
      mac,
      heldBefore: this.#heldAddress === server.serverIP,
      pool,
      source,
      isNamed: () => source.names(name, pool.ownerName),
      arp: arping(nic),
      overhear: () => this.#firewall.overhear(),
      onChange: () => this.#wakeup.wake(),
      log,
    });
    const stop = new AbortController();
    setMaxListeners(0, stop.signal);
    const peerServes = () => ownership.peerServes;
    return { nic, server, mtu, index, mac, ownership, peerServes, stop, signal: stop.signal };
  }

  /** Also after each link change, which gives a standby its local route back. */
  async #assertRole(attachment: Attached, state: NetworkState): Promise<void> {
    await this.#takeRole(attachment, state);
    await this.#guard(attachment.server, state);
  }

  async #takeRole({ server, ownership }: Attached, state: NetworkState): Promise<void> {
    const role = ownership.wanted ? 'owner' : 'standby';
    // Stop unicasting before giving the address up; start only once it is held.
    if (role === 'standby' && this.role === 'owner') this.#become(role, server, ownership);
    const presence = { server, role } as const;
    await this.#nic.configure({ closed: this.#closes(server, state), presence }, state);
    this.#become(ownership.wanted ? role : 'standby', server, ownership);
  }

  /** Guests are answered meanwhile, but the agent is not Ready before this. */
  async #guard(server: Server, state: NetworkState): Promise<void> {
    await (this.#closes(server, state)
      ? this.#firewall.close(server.serverIP)
      : this.#firewall.open());
    this.#idleReason = undefined;
  }

  /** A standalone agent may share its NIC with a host that has its own use for it. */
  #closes({ serverIP }: Server, { nic }: NetworkState): boolean {
    const shared = nic?.addresses.some(({ local }) => local !== formatIpv4(serverIP));
    return !(this.#options.source.standalone && shared);
  }

  #become(role: Exclude<Role, 'idle'>, server: Server, ownership: Ownership): void {
    ownership.holding(role === 'owner');
    if (role === this.role) return;
    this.role = role;
    const { nic, services, log } = this.#options;
    for (const service of services) service.roleChanged?.(role);
    log.info({ role, nic, serverIP: formatIpv4(server.serverIP) }, `serving as ${role}`);
  }

  async #withdraw(
    reason: string,
    level: 'info' | 'warn',
    closed = !this.#options.source.standalone,
  ): Promise<void> {
    this.#detach();
    this.#goIdle(reason, level);
    void (closed ? this.#firewall.close(undefined) : this.#firewall.open());
    await this.#nic.configure({ closed });
  }

  #detach(): void {
    if (!this.#attachment) return;
    const { server, ownership, stop } = this.#attachment;
    if (ownership.held) this.#heldAddress = server.serverIP;
    stop.abort();
    for (const service of this.#options.services) service.detached?.();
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
