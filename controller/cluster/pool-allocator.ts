// One pool's allocations during a term: whether another is needed, how much of the ledger it has to
// look at, and what it must remember of the last.
import type { Ipv4 } from '../../shared/address.ts';
import type { Allocation } from '../../shared/ipam/allocation.ts';
import { writeLedger } from '../../shared/ipam/ledger-writer.ts';
import { describeWaiting } from '../../shared/ipam/reserved-moves.ts';
import { capacityOf } from '../../shared/ipam/room.ts';
import { Settlement, type Revision } from '../../shared/ipam/settlement.ts';
import type { IPPool, Ipv4Status } from '../../shared/resources/ippool.ts';
import { earliest } from '../runtime/reconciler.ts';
import { same } from '../runtime/same.ts';
import { withAdopted } from './adoption.ts';
import { allocateWithCare, type KnownGuests } from './allocate-with-care.ts';
import type { TermTools } from './cluster.ts';
import type { Stored } from './published.ts';
import { retire } from './retired.ts';
import { surroundingsOf, type Surroundings } from './surroundings.ts';

export interface Decision {
  ipv4: Ipv4Status | undefined;
  /** Set if `ipv4` is not the whole ledger: the part of the stored one that it replaces. */
  replaces?: Ipv4Status | undefined;
  /** Call once the pool's status has `ipv4`. `changes` counts the configs that it took in or changed. */
  stored(pool: IPPool): Pick<Allocation<Ipv4>, 'rings' | 'recheckInMs'> & { changes: number };
}

export interface Occasion {
  /** How many VMs and configs have changed since the last decision. */
  causes: number;
  /** Whether any has changed since this one began. */
  isOutdated: () => boolean;
  machinesAreListed: boolean;
  /** Returns how many configs the allocation changes. */
  publish: (stored: Stored, revision: Revision<Ipv4>) => number;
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

export class PoolAllocator {
  readonly uid: string | undefined;
  readonly settlement = new Settlement<Ipv4>();
  readonly guests: KnownGuests = {
    lastUse: new Map(),
    awaitedStops: new Map(),
    unclaimedVms: new Set(),
  };
  readonly #tools: TermTools;
  readonly #settlesFrom: number;
  readonly #retiredSince = new Map<string, number>();
  #basis: Basis | undefined;

  /** A ledger with fewer addresses than `settlesFrom` is worked out and written whole each time. */
  constructor(tools: TermTools, { metadata }: IPPool, settlesFrom = 256) {
    this.uid = metadata.uid;
    this.#tools = tools;
    this.#settlesFrom = settlesFrom;
  }

  async decide(pool: IPPool, occasion: Occasion): Promise<Decision> {
    const { cluster, elapsed } = this.#tools;
    const [basis, ipv4] = [this.#basis, pool.status?.ipv4];
    const surroundings = surroundingsOf(pool, cluster);
    const terms = [surroundings.fingerprint, occasion.machinesAreListed];

    if (!basis || !same(basis.terms, terms) || !same(basis.ipv4, ipv4)) {
      this.settlement.reopenAll();
    } else if (
      occasion.causes === 0 &&
      elapsed() < basis.until &&
      same(basis.findings, findingsOf(surroundings, basis.needs))
    ) {
      basis.ipv4 = ipv4;
      const recheckInMs = Number.isFinite(basis.until) ? basis.until - elapsed() : undefined;
      return { ipv4, stored: () => ({ rings: [], changes: 0, recheckInMs }) };
    }

    this.#basis = undefined;
    const { allocation, ...ledger } = await this.#allocate(pool, surroundings, occasion);
    return {
      ...ledger,
      stored: (stored) => {
        const { rings, recheckInMs, unfinished } = allocation;
        if (unfinished) return { rings, recheckInMs, changes: 0 };
        const needs = needsOf(allocation);
        const findings = findingsOf(surroundings, needs);
        const until = elapsed() + (recheckInMs ?? Infinity);
        this.#basis = { terms, ipv4: stored.status?.ipv4, needs, findings, until };
        const changed = this.#settle(stored, surroundings, allocation, occasion);
        return { rings, recheckInMs, changes: Math.max(changed, occasion.causes) };
      },
    };
  }

  async #allocate(stored: IPPool, surroundings: Surroundings, { isOutdated }: Occasion) {
    const { elapsed, now } = this.#tools;
    const { plan, state } = surroundings;
    const { settlement, guests } = this;
    const pool = withAdopted(stored, state.adopting, now());
    if (pool !== stored) settlement.reopenAll();
    const clock = { elapsed: elapsed(), now: now() };
    const retirement = retire(pool, plan !== undefined, this.#retiredSince, clock);
    const skipped = new Set([...surroundings.squatted, ...retirement.addresses]);
    const request = { pool, surroundings, skipped, settlement, guests, isOutdated };
    const { part, ...allocation } = await allocateWithCare(this.#tools, request);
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

  #settle(
    pool: IPPool,
    { plan, state }: Surroundings,
    allocation: Allocation<Ipv4>,
    { publish }: Occasion,
  ): number {
    const revision = this.settlement.store(allocation, {
      plan: (pool.status?.ipv4?.used ?? 0) >= this.#settlesFrom ? plan : undefined,
      capacity: capacityOf(pool),
      sendsHostnames: pool.spec?.ipv4Config?.sendHostname ?? false,
    });
    const { holdings, outcomes } = this.settlement;
    return publish({ pool, state, holdings, outcomes }, revision);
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
