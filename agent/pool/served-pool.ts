// The latest version of the pool, in the form that replies are made from.
import { isDeepStrictEqual } from 'node:util';
import type { Ipv4 } from '../../shared/address.ts';
import type { Logger } from '../../shared/log.ts';
import { readLink } from '../../shared/pool/addressing.ts';
import { readSettings, type Settings } from '../../shared/pool/settings.ts';
import { isTrue } from '../../shared/resources/conditions.ts';
import type { IPPool } from '../../shared/resources/ippool.ts';
import { readLeases, type Leases } from './leases.ts';
import type { ServerAddress } from './server-address.ts';
import type { TimeServers } from './time-servers.ts';

/** Everything but the ledger. It stays the same object for as long as nothing in it changes. */
export interface PoolConfig {
  readonly server: ServerAddress;
  readonly settings: Settings;
  readonly ntp: Ipv4[];
}

const PROBLEMS_LOGGED = 20;

export class ServedPool {
  config: PoolConfig | undefined;
  leases: Leases = new Map();
  /** The replica that the controller has named as owner. */
  ownerName: string | undefined;
  /** Why the pool is not to be served, or undefined if it is. */
  unready: string | undefined = 'the pool has not been read yet';

  readonly #timeServers: Pick<TimeServers, 'follow' | 'addresses'>;
  readonly #log: Logger;
  #problems: string[] = [];

  constructor(timeServers: Pick<TimeServers, 'follow' | 'addresses'>, log: Logger) {
    this.#timeServers = timeServers;
    this.#log = log;
  }

  /** Where to serve, while the pool is ready. */
  get server(): ServerAddress | undefined {
    return this.unready === undefined ? this.config?.server : undefined;
  }

  /** Runs between two packets, so each reply comes wholly from one version. */
  update(pool: IPPool | undefined): void {
    this.ownerName = pool?.status?.agentPodRef?.name;
    const spec = pool?.spec?.ipv4Config;
    const reading = readLink(spec);
    // An edit that makes the spec invalid must not stop a pool that was serving.
    const server = reading.value ?? this.config?.server;
    if (!pool || !server) {
      this.#clear(pool ? `the pool is invalid: ${reading.problems[0]}` : 'the pool does not exist');
      return;
    }

    const options = spec && readSettings(spec, server.subnet);
    if (options) this.#configure(server, options.settings);
    const { allocated, hostnames } = pool.status?.ipv4 ?? {};
    const named = this.config?.settings.sendHostname ? hostnames : undefined;
    const ledger = readLeases({ allocated, hostnames: named }, server, this.leases);
    this.leases = ledger.leases;
    this.unready = whyUnready(pool);
    this.#report([...reading.problems, ...(options?.problems ?? []), ...ledger.problems]);
  }

  #clear(reason: string): void {
    this.unready = reason;
    this.config = undefined;
    this.leases = new Map();
    this.#timeServers.follow([], () => {});
  }

  #configure(server: ServerAddress, settings: Settings): void {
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
