// How long each node's kubelet has been quiet. The time in a node's Lease is from the node's own
// clock, so all that counts is when it was seen to change.
import type { Lease } from '../../shared/kube/kinds.ts';
import type { Store } from '../../shared/kube/store.ts';

export class Heartbeats {
  readonly #seenAt = new Map<string, number>();
  readonly #elapsed: () => number;

  constructor(leases: Store<Lease>, elapsed: () => number) {
    this.#elapsed = elapsed;
    leases.onChange((now, before) => {
      if (!now) this.#seenAt.delete(before?.metadata.name ?? '');
      else if (now.spec?.renewTime !== before?.spec?.renewTime) {
        this.#seenAt.set(now.metadata.name, elapsed());
      }
    });
  }

  /** At most as long as this process has watched. Undefined for a node that has no Lease. */
  quietForMs(node: string): number | undefined {
    const seenAt = this.#seenAt.get(node);
    return seenAt === undefined ? undefined : this.#elapsed() - seenAt;
  }
}
