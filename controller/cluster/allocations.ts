// One allocation for each pool, by its own network. It is worked out again only when its basis changes.
// The pool's reconciler stores it and then publishes it, and configs show what was published.
import type { Ipv4 } from '../../shared/address.ts';
import type { Allocation } from '../../shared/ipam/allocation.ts';
import { claimsOf, type Claim } from '../../shared/ipam/claims.ts';
import { writeLedger } from '../../shared/ipam/ledger-writer.ts';
import { describeWaiting } from '../../shared/ipam/reserved-moves.ts';
import { describeOutcome, stillHolds } from '../../shared/ipam/outcome.ts';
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
import { publish, type Published, type Stored } from './published.ts';
import { retire } from './retired.ts';
import { surroundingsOf, type Surroundings } from './surroundings.ts';

export interface Decision {
  ipv4: Ipv4Status | undefined;
  /** Call once the pool's status has `ipv4`. `changes` counts the configs that it took in or changed. */
  stored(pool: IPPool): Pick<Allocation<Ipv4>, 'rings' | 'recheckInMs'> & { changes: number };
}

interface Memory extends KnownGuests {
  uid: string | undefined;
  retiredSince: Map<string, number>;
  /** What the last stored allocation rested on, besides claims and machines. */
  basis?: { facts: unknown; ipv4: Ipv4Status | undefined; until: number; needs: Needs };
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

  constructor(context: TermTools) {
    this.#context = context;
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
      on(this.#machinesListed, () => allNetworks().map((network) => this.#outdate(network, ''))),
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
    const known =
      last ?? publish({ pool, state, holdings: new Map(), outcomes: new Map() }, undefined);
    this.published.set(networkOf(pool), { ...known, pool, failure });
  }

  /** For the pool that is in charge of its network. */
  async decide(pool: IPPool): Promise<Decision> {
    const { cluster, elapsed, now } = this.#context;
    const network = networkOf(pool);
    const memory = this.#memoryOf(pool);
    const { basis } = memory;
    const current = pool.status?.ipv4;
    const stale = this.#stale.get(network);
    this.#stale.delete(network);
    const surroundings = surroundingsOf(pool, cluster);
    if (
      basis &&
      !stale &&
      elapsed() < basis.until &&
      same(basis.facts, factsOf(surroundings, basis.needs)) &&
      same(basis.ipv4, current)
    ) {
      basis.ipv4 = current;
      const recheckInMs = Number.isFinite(basis.until) ? basis.until - elapsed() : undefined;
      return { ipv4: current, stored: () => ({ rings: [], changes: 0, recheckInMs }) };
    }

    memory.basis = undefined;
    const { plan, state } = surroundings;
    const merged = withAdopted(pool, state.adopting, now());
    const retirement = retire(merged, plan !== undefined, memory.retiredSince, {
      elapsed: elapsed(),
      now: now(),
    });
    const skipped = new Set([...surroundings.squatted, ...retirement.addresses]);
    const { holdings, outcomes, rings, ...rest } = await allocateWithCare(this.#context, {
      pool: merged,
      surroundings,
      skipped,
      guests: memory,
      isOutdated: () => this.#stale.has(network),
    });
    const recheckInMs = earliest([rest.recheckInMs, retirement.recheckInMs]);
    const written =
      current || plan
        ? {
            ...writeLedger(merged, { holdings, plan, now: now() }),
            ...retirement.fields,
            additionalNetworks: state.networks.length > 1 ? state.networks.slice(1) : undefined,
            waitingReservations: plan && describeWaiting(rest.waiting, plan),
          }
        : undefined;
    const needs = {
      acks: [...holdings.values()].some(({ hold }) => hold?.former),
      squatters: [...outcomes.values()].some(({ refusal }) => refusal?.reason === 'PoolExhausted'),
    };
    return {
      ipv4: written,
      stored: (stored) => {
        const until = elapsed() + (recheckInMs ?? Infinity);
        memory.basis = {
          facts: factsOf(surroundings, needs),
          ipv4: stored.status?.ipv4,
          until,
          needs,
        };
        const changes = rest.unfinished
          ? 0
          : Math.max(this.#publish({ pool: stored, state, holdings, outcomes }), stale?.size ?? 0);
        return { rings, changes, recheckInMs };
      },
    };
  }

  /** Returns how many configs it changes. */
  #publish(next: Stored): number {
    const { log } = this.#context;
    const network = networkOf(next.pool);
    const published = publish(next, this.published.get(network));
    this.published.set(network, published);
    for (const outcome of log.isLevelEnabled('debug') ? published.changed : []) {
      log.debug(describeOutcome(next.pool, outcome), 'decided on a claim');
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
      unclaimedVms: new Set<string>(),
    };
    this.#memories.set(networkOf(pool), memory);
    return memory;
  }

  #outdate(network: string, cause: string): string {
    this.#stale.set(network, (this.#stale.get(network) ?? new Set<string>()).add(cause));
    return network;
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

function factsOf({ fingerprint, acks, squatted }: Surroundings, needs: Needs): unknown {
  return [fingerprint, needs.acks && acks, needs.squatters && squatted];
}
