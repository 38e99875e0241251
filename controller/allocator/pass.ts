// The working state of one allocation, which its steps change in turn.
import type { Mac } from '../../shared/address.ts';
import type { Address, Family } from '../../shared/ipam/family.ts';
import type { Lease, Release } from '../../shared/ipam/ledger.ts';
import type { Guest } from '../../shared/resources/instances.ts';
import { compareText } from '../../shared/text.ts';
import { isLeftBehind, LeaseTable } from './lease-table.ts';
import type { Allocation, AllocationInput, Claim, Refusal, Waits } from './types.ts';

const RELEASES_KEPT = 500;

export function noWaits(family: Family<Address>): Waits {
  return {
    users: family.newMap(),
    restarts: new Map(),
    unclaimedSince: family.newMap(),
    retiredSince: new Map(),
  };
}

export const bySeniority = (a: Claim, b: Claim): number => compareText(a.seniority, b.seniority);

export class Pass {
  readonly input: AllocationInput;
  readonly leases: LeaseTable;
  /** The waits that go on after this pass. */
  readonly waits: Waits;
  readonly lingering: Guest[] = [];
  recheckInMs: number | undefined;
  readonly #claims: Map<string | undefined, Claim>;
  readonly #refusals = new Map<string, Refusal>();
  readonly #released: Release<Address>[];

  constructor(input: AllocationInput) {
    const { family } = input.leases;
    this.input = input;
    this.leases = new LeaseTable(family, input.leases);
    this.waits = noWaits(family);
    this.#claims = new Map(input.claims.map((claim) => [claim.holder, claim]));
    this.#released = [...input.released];
  }

  claimOf({ holder }: Lease): Claim | undefined {
    return this.#claims.get(holder);
  }

  /** The claims that no step has refused. */
  get openClaims(): Claim[] {
    return this.input.claims.filter(({ holder }) => !this.#refusals.has(holder));
  }

  /** The freed addresses that are still free, oldest first. */
  get released(): Release<Address>[] {
    return this.#released.filter(({ address }) => !this.leases.at(address));
  }

  refuse({ holder }: Claim, refusal: Refusal): void {
    this.#refusals.set(holder, refusal);
  }

  /** The running guests that agents answer, or have answered, with a lease of this holder and MAC. */
  guestsOf(holder: string | undefined, mac: Mac | undefined): Guest[] {
    const { holders } = this.input;
    const own = holders.guestOf(holder, mac);
    const twins = holders.guestsWith(mac).filter(({ uid }) => uid !== own?.uid);
    return own ? [own, ...twins] : twins;
  }

  /** Stores a lease. Another lease that has its MAC must be one that yields, and it ends. */
  serve(lease: Lease): void {
    const yielding = this.leases.servedTo(lease.mac);
    if (yielding && yielding.holder !== lease.holder) this.free(yielding);
    this.leases.put(lease);
  }

  free(lease: Lease): void {
    const { address, mac } = lease;
    this.leases.remove(address);
    this.input.limits.release(lease);
    // A holder that comes back should get its last address, and not one that it had moved away from.
    const holder = isLeftBehind(lease) ? undefined : lease.holder;
    this.#released.push({ address, mac, holder, time: this.input.time });
  }

  result(): Allocation {
    const { leases, lingering, waits, recheckInMs } = this;
    const released = this.released.slice(-RELEASES_KEPT);
    return { leases, released, refusals: this.#refusals, lingering, waits, recheckInMs };
  }
}
