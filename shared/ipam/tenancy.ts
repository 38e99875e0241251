// Which namespaces may have more of a pool's addresses. Nothing here takes an address away.
import type { Claim } from './claims.ts';
import type { Address } from './family.ts';
import { vmOf, type Holding } from './holdings.ts';

export interface TenancyRules {
  /** Undefined allows all. */
  allowedNamespaces?: string[] | undefined;
  maxAddressesPerNamespace?: number | undefined;
}

export type TenancyRefusal = { reason: 'NamespaceNotAllowed' | 'QuotaExceeded' };

export const namespaceOf = (vm: string) => vm.slice(0, vm.indexOf('/'));

export class Tenancy<A extends Address> {
  readonly #allowed: ReadonlySet<string> | undefined;
  readonly #most: number | undefined;
  readonly #held: Map<string, number>;

  /** Addresses that are only kept for a running guest count too, or re-pinning could drain the pool. */
  constructor(
    rules: TenancyRules,
    holdings: Iterable<Holding<A>>,
    settled: ReadonlyMap<string, number>,
  ) {
    this.#held = new Map(settled);
    this.#allowed = rules.allowedNamespaces && new Set(rules.allowedNamespaces);
    this.#most = rules.maxAddressesPerNamespace;
    for (const holding of this.#most === undefined ? [] : holdings) {
      const vm = vmOf(holding);
      if (vm) this.count({ vm });
    }
  }

  /** Why the claim's namespace may not have one more address; undefined if it may. */
  whyNot({ vm }: Claim<A>): TenancyRefusal | undefined {
    const namespace = namespaceOf(vm);
    if (this.#allowed && !this.#allowed.has(namespace)) return { reason: 'NamespaceNotAllowed' };
    const isFull = (this.#held.get(namespace) ?? 0) >= (this.#most ?? Infinity);
    return isFull ? { reason: 'QuotaExceeded' } : undefined;
  }

  count({ vm }: { vm: string }): void {
    const namespace = namespaceOf(vm);
    this.#held.set(namespace, (this.#held.get(namespace) ?? 0) + 1);
  }
}
