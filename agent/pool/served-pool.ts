// The latest version of the pool, in the form that replies are made from.
import { isDeepStrictEqual } from 'node:util';
import type { Ipv4 } from '../../shared/address.ts';
import { checkPool, type Server } from '../../shared/checks/pool.ts';
import { describeProblem, isError } from '../../shared/checks/problem.ts';
import type { Settings } from '../../shared/checks/settings.ts';
import type { Logger } from '../../shared/log.ts';
import { isTrue } from '../../shared/resources/conditions.ts';
import type { IPPool } from '../../shared/resources/ippool.ts';
import { LeaseTable, type Leases } from './leases.ts';
import type { TimeServers } from './time-servers.ts';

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
  /** Why the pool is not to be served, or undefined if it is. */
  unready: string | undefined = 'the pool has not been read yet';

  readonly #timeServers: Pick<TimeServers, 'follow' | 'addresses'>;
  readonly #log: Logger;
  #table: LeaseTable | undefined;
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

  /** Runs between two packets, so each reply comes wholly from one version. */
  update(pool: IPPool | undefined): void {
    this.ownerName = pool?.status?.agentPodRef?.name;
    const checked = checkPool(pool?.spec);
    const problems = checked.problems.filter(isError).map(describeProblem);
    // An edit that makes the spec invalid must not stop a pool that was serving.
    const server = checked.server ?? this.config?.server;
    if (!pool || !server) {
      this.#clear(pool ? `the pool is invalid: ${problems[0]}` : 'the pool does not exist');
      return;
    }

    if (checked.settings) this.#configure(server, checked.settings);
    if (!this.#table || !isDeepStrictEqual(this.#table.server, server)) {
      this.#table = new LeaseTable(server);
    }
    const { allocated, hostnames } = pool.status?.ipv4 ?? {};
    const named = this.config?.settings.sendHostname ? hostnames : undefined;
    this.#table.update({ allocated, hostnames: named });
    this.unready = whyUnready(pool);
    this.#report([...problems, ...this.#table.problems]);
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

function whyUnready(pool: IPPool): string | undefined {
  if (pool.spec?.paused) return 'the pool is paused';
  return isTrue(pool, 'CacheReady') ? undefined : "the pool's CacheReady condition is not True";
}
