// Each neighbour that is answered takes a place in a table of 1,024 that the whole node shares. Queries
// from forged addresses must not fill it, or DHCP could send no unicast.
import { inSubnet, type Ipv4 } from '../../shared/address.ts';
import type { ServedPool } from '../pool/served-pool.ts';

const MAX_STRANGERS = 128;
/** The kernel reuses a place that has been idle for this long. */
const WINDOW_MS = 5_000;

export class NeighbourLimit {
  readonly #pool: Pick<ServedPool, 'config' | 'macAt'>;
  #current = new Set<Ipv4>();
  /** Senders from the previous window keep their places, so a flood shuts out only new senders. */
  #previous = new Set<Ipv4>();
  #windowEnd = 0;

  constructor(pool: Pick<ServedPool, 'config' | 'macAt'>) {
    this.#pool = pool;
  }

  admits(ip: Ipv4): boolean {
    if (!this.#isStranger(ip)) return true;
    const now = performance.now();
    if (now >= this.#windowEnd) {
      [this.#previous, this.#current] = [this.#current, new Set()];
      this.#windowEnd = now + WINDOW_MS;
    }
    if (this.#current.has(ip)) return true;
    if (!this.#previous.delete(ip) && this.#current.size + this.#previous.size >= MAX_STRANGERS)
      return false;
    this.#current.add(ip);
    return true;
  }

  /** A stranger is a neighbour that has no lease. Hosts behind the router share the router's entry. */
  #isStranger(ip: Ipv4): boolean {
    const { config } = this.#pool;
    if (!config || this.#pool.macAt(ip) !== undefined) return false;
    const { router, dns } = config.settings;
    if (ip === router || dns.includes(ip)) return false;
    return router === undefined || inSubnet(config.server.subnet, ip);
  }
}
