// One allocation for each pool, by its own network. It is worked out again only when its basis changes.
// The pool's reconciler stores it and then publishes it, and configs show what was published.
import type { Ipv4 } from '../../shared/address.ts';
import type { Allocation } from '../../shared/ipam/allocation.ts';
import { claimsOf, type Claim } from '../../shared/ipam/claims.ts';
import { writeLedger } from '../../shared/ipam/ledger-writer.ts';
import { describeWaiting } from '../../shared/ipam/reserved-moves.ts';
import { describeOutcome, stillHolds } from '../../shared/ipam/outcome.ts';
import { capacityOf } from '../../shared/ipam/room.ts';
import { Settlement } from '../../shared/ipam/settlement.ts';
import { keyOf, type KubeObject } from '../../shared/kube/object.ts';
import type { Config } from '../../shared/resources/config.ts';
import { networkOf, type IPPool, type Ipv4Status } from '../../shared/resources/ippool.ts';
import { readNics, type Machine } from '../../shared/resources/nics.ts';
import { earliest } from '../runtime/reconciler.ts';
import { same } from '../runtime/same.ts';
import { LatestValues, on, ownKey, type Watch } from '../runtime/watches.ts';
import { withAdopted } from './adoption.ts';
import { allocateWithCare, type KnownGuests } from './allocate-with-care.ts';
import type { TermTools } from './cluster.ts';
import { machineChanged } from './machines.ts';
import { networksTiedTo } from './pool-lookups.ts';
import { stateOf } from './pool-state.ts';
import { publish, type Published } from './published.ts';
import { retire } from './retired.ts';
import { surroundingsOf, type Surroundings } from './surroundings.ts';

export interface Decision {
  ipv4: Ipv4Status | undefined;
  /** Set if `ipv4` is not the whole ledger: the part of the stored one that it replaces. */
  replaces?: Ipv4Status | undefined;
  /** Call once the pool's status has `ipv4`. `changes` counts the configs that it took in or changed. */
  stored(pool: IPPool): Pick<Allocation<Ipv4>, 'rings' | 'recheckInMs'> & { changes: number };
}

interface Memory extends KnownGuests {
  uid: string | undefined;
  retiredSince: Map<string, number>;
  settlement: Settlement<Ipv4>;
  basis?: Basis;
}

/** What the last stored allocation rested on, besides claims and machines. */
interface Basis {
  terms: unknown;
  ipv4: Ipv4Status | undefined;
  needs: Needs;
  findings: unknown;
  until: number;
}

/** The agents' findings matter only while somebody waits for them. */
interface Needs {
  acks: boolean;
  squatters: boolean;
}

export class Allocations {
  readonly published = new LatestValues<Published>();
  readonly #context: TermTools;
  readonly #memories = new Map<string, Memory>();
  /** For each network whose allocation is out of date, the VMs and configs that made it so. */
  readonly #stale = new Map<string, Set<string>>();
  readonly #machinesListed = new LatestValues<true>();
  readonly #settlesFrom: number;

  /** A ledger with fewer addresses than `settlesFrom` is worked out and written whole each time. */
  constructor(context: TermTools, settlesFrom = 256) {
    this.#context = context;
    this.#settlesFrom = settlesFrom;
  }

  /** Whatever may call for another allocation. The keys are networks. */
  watches(): Watch[] {
    const { cluster } = this.#context;
    const allNetworks = () => cluster.pools.list().map(networkOf);
    const networksOf = (machine: Machine) => this.#networksOf(machine);
    const withHomes = (networks: string[]) => [
      ...networks,
      ...networks.flatMap(cluster.homesAround),
    ];
    const outdating =
      <T extends KubeObject>(concerned: (object: T) => string[]) =>
      (object: T) =>
        concerned(object)
          .flatMap(cluster.homesAround)
          .map((home) => this.#outdate(home, keyOf(object.metadata)));
    return [
      on(cluster.configs, (config) => this.#touch(claimsOf(config))),
      on(
        cluster.instances,
        ({ metadata }) => this.#touch(cluster.claimsOfVm(keyOf(metadata))),
        machineChanged,
      ),
      on(
        cluster.configs,
        outdating((config) => claimsOf(config).map(({ network }) => network)),
        (now, before) => this.#isNews(now, before),
      ),
      on(cluster.instances, outdating(networksOf), machineChanged),
      on(
        cluster.vms,
        outdating((vm) => (cluster.lacksConfig(keyOf(vm.metadata)) ? networksOf(vm) : [])),
        machineChanged,
      ),
      on(this.#machinesListed, allNetworks),
      on(cluster.pools, (pool) =>
        withHomes([
          ...networksTiedTo(pool),
          ...cluster.networksBeside(cluster.networks.get(networkOf(pool))),
        ]),
      ),
      on(cluster.networks, (network) =>
        withHomes([...ownKey(network), ...cluster.networksBeside(network)]),
      ),
      on(cluster.agentReports, ({ pool }) => [networkOf(pool)]),
      on(cluster.crds, allNetworks),
    ];
  }

  /** Until this is called, an instance that the cache lacks may yet be running. */
  machinesAreListed(): void {
    this.#machinesListed.set('', true);
  }

  /** Whether a VM or a config is waiting for this network's allocation. */
  isAwaited(network: string): boolean {
    return this.#stale.has(network);
  }

  /** How many networks are. */
  get awaitedCount(): number {
    return this.#stale.size;
  }

  /** For a network that has no pool. */
  forget(network: string): void {
    this.#memories.delete(network);
    this.#stale.delete(network);
    this.published.set(network, undefined);
  }

  /** For when the pool's status cannot be written, which its configs should then say. */
  failed(pool: IPPool, failure: string): void {
    const last = this.published.get(networkOf(pool));
    if (last?.failure === failure) return;
    const state = stateOf(pool, this.#context.cluster);
    const nothing = { pool, state, holdings: new Map(), outcomes: new Map() };
    const known = last ?? publish(nothing, { addresses: new Set(), outcomes: [] }, undefined);
    this.published.set(networkOf(pool), { ...known, pool, failure });
  }

  /** For the pool that is in charge of its network. */
  async decide(pool: IPPool): Promise<Decision> {
    const { cluster, elapsed } = this.#context;
    const memory = this.#memoryOf(pool);
    const { basis } = memory;
    const ipv4 = pool.status?.ipv4;
    const causes = this.#stale.get(networkOf(pool))?.size ?? 0;
    this.#stale.delete(networkOf(pool));
    const surroundings = surroundingsOf(pool, cluster);
    const terms = [surroundings.fingerprint, this.#machinesListed.get('')];

    if (!basis || !same(basis.terms, terms) || !same(basis.ipv4, ipv4)) {
      memory.settlement.reopenAll();
    } else if (
      causes === 0 &&
      elapsed() < basis.until &&
      same(basis.findings, findingsOf(surroundings, basis.needs))
    ) {
      basis.ipv4 = ipv4;
      const recheckInMs = Number.isFinite(basis.until) ? basis.until - elapsed() : undefined;
      return { ipv4, stored: () => ({ rings: [], changes: 0, recheckInMs }) };
    }

    memory.basis = undefined;
    const { allocation, ...ledger } = await this.#allocate(pool, surroundings, memory);
    return {
      ...ledger,
      stored: (stored) => {
        const { rings, recheckInMs, unfinished } = allocation;
        if (unfinished) return { rings, recheckInMs, changes: 0 };
        const needs = needsOf(allocation);
        const findings = findingsOf(surroundings, needs);
        const until = elapsed() + (recheckInMs ?? Infinity);
        memory.basis = { terms, ipv4: stored.status?.ipv4, needs, findings, until };
        const changed = this.#publish(stored, surroundings, memory.settlement, allocation);
        return { rings, recheckInMs, changes: Math.max(changed, causes) };
      },
    };
  }

  async #allocate(stored: IPPool, surroundings: Surroundings, memory: Memory) {
    const { elapsed, now } = this.#context;
    const { plan, state } = surroundings;
    const { settlement } = memory;
    const pool = withAdopted(stored, state.adopting, now());
    if (pool !== stored) settlement.reopenAll();
    const clock = { elapsed: elapsed(), now: now() };
    const retirement = retire(pool, plan !== undefined, memory.retiredSince, clock);
    const { part, ...allocation } = await allocateWithCare(this.#context, {
      pool,
      surroundings,
      skipped: new Set([...surroundings.squatted, ...retirement.addresses]),
      settlement,
      guests: memory,
      isOutdated: () => this.#stale.has(networkOf(pool)),
    });
    allocation.recheckInMs = earliest([allocation.recheckInMs, retirement.recheckInMs]);
    if (!stored.status?.ipv4 && !plan) return { allocation, ipv4: undefined };

    const { holdings, waiting } = allocation;
    const ipv4 = {
      ...writeLedger(part, { holdings, plan, settled: settlement, now: now() }),
      ...retirement.fields,
      additionalNetworks: state.networks.length > 1 ? state.networks.slice(1) : undefined,
      waitingReservations: plan && describeWaiting(waiting, plan),
    };
    return { allocation, ipv4, replaces: part === pool ? undefined : part.status?.ipv4 };
  }

  /** Returns how many configs it changes. */
  #publish(
    pool: IPPool,
    { plan, state }: Surroundings,
    settlement: Settlement<Ipv4>,
    allocation: Allocation<Ipv4>,
  ): number {
    const { log } = this.#context;
    const revision = settlement.store(allocation, {
      plan: (pool.status?.ipv4?.used ?? 0) >= this.#settlesFrom ? plan : undefined,
      capacity: capacityOf(pool),
      sendsHostnames: pool.spec?.ipv4Config?.sendHostname ?? false,
    });
    const { holdings, outcomes } = settlement;
    const last = this.published.get(networkOf(pool));
    const published = publish({ pool, state, holdings, outcomes }, revision, last);
    this.published.set(networkOf(pool), published);
    for (const outcome of log.isLevelEnabled('debug') ? published.changed : []) {
      log.debug(describeOutcome(pool, outcome), 'decided on a claim');
    }
    return published.changed.length;
  }

  #memoryOf(pool: IPPool): Memory {
    const { uid } = pool.metadata;
    const known = this.#memories.get(networkOf(pool));
    if (known && known.uid === uid) return known;
    const memory = {
      uid,
      lastUse: new Map(),
      awaitedStops: new Map(),
      retiredSince: new Map(),
      settlement: new Settlement<Ipv4>(),
      unclaimedVms: new Set<string>(),
    };
    this.#memories.set(networkOf(pool), memory);
    return memory;
  }

  #outdate(network: string, cause: string): string {
    this.#stale.set(network, (this.#stale.get(network) ?? new Set<string>()).add(cause));
    return network;
  }

  /** Wakes nothing: a change that calls for no allocation is taken in by the next. */
  #touch(claims: Claim[]): string[] {
    for (const claim of claims) {
      for (const home of this.#context.cluster.homesAround(claim.network))
        this.#memories.get(home)?.settlement.touch(claim);
    }
    return [];
  }

  #networksOf(machine: Machine): string[] {
    const vm = keyOf(machine.metadata);
    const keptOn = [...this.#memories].flatMap(([network, { unclaimedVms }]) =>
      unclaimedVms.has(vm) ? network : [],
    );
    const nics = [...readNics(machine), ...this.#context.cluster.claimsOfVm(vm)];
    return [...keptOn, ...nics.map(({ network }) => network)];
  }

  /** False for a config that only caught up with its outcomes, which is most changes to configs. */
  #isNews(now: Config, before: Config): boolean {
    const claims = claimsOf(now);
    const isGone = ({ id, network }: Claim) =>
      !claims.some((claim) => claim.id === id && claim.network === network);
    return (
      claimsOf(before).some(isGone) ||
      claims.some((claim) => {
        const outcome = this.published
          .get(this.#context.cluster.homeOf(claim.network))
          ?.outcomes.get(claim.id);
        return !outcome || !stillHolds(outcome, claim);
      })
    );
  }
}

function needsOf({ holdings, outcomes }: Allocation<Ipv4>): Needs {
  return {
    acks: [...holdings.values()].some(({ hold }) => hold?.former),
    squatters: [...outcomes.values()].some(({ refusal }) => refusal?.reason === 'PoolExhausted'),
  };
}

function findingsOf({ acks, squatted }: Surroundings, needs: Needs): unknown {
  return [needs.acks && acks, needs.squatters && squatted];
}
