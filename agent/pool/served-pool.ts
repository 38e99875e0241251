// The latest version of the pool, in the form that replies are made from.
import { isDeepStrictEqual } from 'node:util';
import {
  formatIpv4,
  ipv4,
  parseIpv4,
  parseMac,
  type Ipv4,
  type Mac,
} from '../../shared/address.ts';
import { specInForce } from '../../shared/checks/in-force.ts';
import { checked, checkPool, type Server } from '../../shared/checks/pool.ts';
import { describeProblem, isError } from '../../shared/checks/problem.ts';
import type { Settings } from '../../shared/checks/settings.ts';
import type { AddressPlan } from '../../shared/ipam/address-plan.ts';
import type { Logger } from '../../shared/log.ts';
import { conditionOf, isTrue } from '../../shared/resources/conditions.ts';
import type { IPPool, Ipv4Status } from '../../shared/resources/ippool.ts';
import { LeaseTable, type Leases } from './leases.ts';
import type { TimeServers } from './time-servers.ts';
import { ipv4StatusOf, type PoolVersion } from './version.ts';

/** Everything but the ledger. It stays the same object for as long as nothing in it changes. */
export interface PoolConfig {
  readonly server: Server;
  readonly settings: Settings;
  readonly ntp: Ipv4[];
}

const PROBLEMS_LOGGED = 20;
const NO_LEASES: Leases = new Map();

export class ServedPool {
  config: PoolConfig | undefined;
  /** The replica that the controller has named as owner. */
  ownerName: string | undefined;
  /** The MACs of the pool's replicas, unless no controller lists them. */
  agentMacs: ReadonlySet<Mac> | undefined;
  /** The server address that the controller has seen a replica hold. */
  heldServerIP: Ipv4 | undefined;
  /** Why the pool is not to be served, or undefined if it is. */
  unready: string | undefined = 'the pool has not been read yet';

  readonly #timeServers: Pick<TimeServers, 'follow' | 'addresses'>;
  readonly #log: Logger;
  #table: LeaseTable | undefined;
  #spec: IPPool['spec'];
  #plan: AddressPlan<Ipv4> | undefined;
  #status: Pick<Ipv4Status, 'released' | 'retired'> = {};
  /** Covers the time until the controller lists it as retired, and a pool file, which has no such list. */
  #formerServer: { address: Ipv4; until: number } | undefined;
  #problems: string[] = [];

  constructor(timeServers: Pick<TimeServers, 'follow' | 'addresses'>, log: Logger) {
    this.#timeServers = timeServers;
    this.#log = log;
  }

  /** Where to serve, while the pool is ready. */
  get server(): Server | undefined {
    return this.unready === undefined ? this.config?.server : undefined;
  }

  get leases(): Leases {
    return this.#table?.leases ?? NO_LEASES;
  }

  /** Whether guests may still know the pool's server by this address, from before an edit. */
  wasServer(address: Ipv4): boolean {
    const former = this.#formerServer;
    if (former?.address === address && performance.now() < former.until) return true;
    const text = formatIpv4(address);
    return (this.#status.retired ?? []).some(({ ip, role }) => role === 'serverIP' && ip === text);
  }

  /** In the order in which the controller will give them out. */
  freeAddresses(): Iterable<Ipv4> {
    const retired = new Set(addressesOf(this.#status.retired));
    const isTaken = (address: Ipv4) => this.#table?.lists(address) || retired.has(address);
    return this.#plan?.freeAddresses(isTaken, addressesOf(this.#status.released)) ?? [];
  }

  /** Addresses at the subnet's end that the pool knows no host to have. Proxy ARP answers for them. */
  unusedAddresses(count: number): Ipv4[] {
    if (!this.config) return [];
    const { server, settings } = this.config;
    const found: Ipv4[] = [];
    let address = ipv4(server.subnet.broadcast - 1);
    for (; address > server.subnet.network && found.length < count; address = ipv4(address - 1)) {
      const known = address === server.serverIP || address === settings.router;
      if (!known && !this.#table?.lists(address)) found.push(address);
    }
    return found;
  }

  /**
   * Runs between two packets, so each reply comes wholly from one version. Returns the MACs that may
   * have lost the address that they had.
   */
  update(pool: PoolVersion | undefined): Iterable<number> {
    const before = this.leases;
    const { agentPodRef, agentMacs, heldServerIP = '', ipv4: status = {} } = pool?.status ?? {};
    this.ownerName = agentPodRef?.name;
    this.agentMacs = agentMacs && new Set(agentMacs.flatMap((text) => parseMac(text) ?? []));
    this.heldServerIP = parseIpv4(heldServerIP);
    this.#status = status;
    const given = pool && this.#withKnownSpec(pool);
    const read = given ? checked({ ...given, spec: specInForce(given) }) : checkPool(undefined);
    const problems = read.problems.filter(isError).map(describeProblem);
    this.#plan = read.plan;
    // An edit that makes the spec invalid must not stop a pool that was serving.
    const server = read.server ?? this.config?.server;
    if (!pool || !server) {
      this.#clear(pool ? `the pool is invalid: ${problems[0]}` : 'the pool does not exist');
      return before.keys();
    }

    if (read.settings) this.#configure(server, read.settings);
    if (!this.#table || !isDeepStrictEqual(this.#table.server, server)) {
      this.#table = new LeaseTable(server);
    }
    const { allocated, hostnames } = ipv4StatusOf(pool) ?? {};
    const named = this.config?.settings.sendHostname ? hostnames : undefined;
    const changed = this.#table.update({ allocated, hostnames: named });
    this.unready = whyUnready(pool);
    const waiting = status.waitingReservations?.map(({ message }) => message) ?? [];
    this.#report([...problems, ...waiting, ...this.#table.problems]);
    return before === this.leases ? changed : before.keys();
  }

  /** Most versions differ only in status, and a spec may have thousands of reservations. */
  #withKnownSpec(pool: IPPool): IPPool {
    if (!isDeepStrictEqual(this.#spec, pool.spec)) this.#spec = pool.spec;
    return { ...pool, spec: this.#spec };
  }

  #clear(reason: string): void {
    this.unready = reason;
    this.config = undefined;
    this.#table = undefined;
    this.#timeServers.follow([], () => {});
  }

  #configure(server: Server, settings: Settings): void {
    this.#timeServers.follow(settings.ntp, () => this.#configure(server, settings));
    const ntp = this.#timeServers.addresses();
    const held = this.config;
    if (isDeepStrictEqual([server, settings, ntp], [held?.server, held?.settings, held?.ntp]))
      return;
    if (held && held.server.serverIP !== server.serverIP) {
      const until = performance.now() + held.settings.leaseSeconds * 1_000;
      this.#formerServer = { address: held.server.serverIP, until };
    }
    this.config = { server, settings, ntp };
  }

  /** A problem is logged when it appears, not again with each version that still has it. */
  #report(all: string[]): void {
    const problems = all.slice(0, PROBLEMS_LOGGED);
    for (const problem of problems) {
      if (!this.#problems.includes(problem))
        this.#log.warn(`ignoring part of the pool: ${problem}`);
    }
    this.#problems = problems;
  }
}

function addressesOf(entries: { ip: string }[] = []): Ipv4[] {
  return entries.flatMap(({ ip }) => parseIpv4(ip) ?? []);
}

function whyUnready(pool: PoolVersion): string | undefined {
  if (pool.spec?.paused) return 'the pool is paused';
  // The Go controller says this at each start, as in a rollback, and its own agent serves on.
  const rebuilding = conditionOf(pool, 'CacheReady')?.reason === 'NotInitialized';
  if (rebuilding && ipv4StatusOf(pool)?.allocated) return undefined;
  return isTrue(pool, 'CacheReady') ? undefined : "the pool's CacheReady condition is not True";
}
