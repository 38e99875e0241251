// Limits on what one guest can take from the boot service.
import { ExpiringMap } from '../system/expiring-map.ts';

export const MAX_PER_ADDRESS = 16;
export const MAX_CONNECTIONS = 256;

/**
 * Limits the open connections. A new connection is never refused. It replaces the oldest connection of
 * the address that has the most, so a guest that hoards connections loses only its own.
 */
export class Connections<Connection> {
  size = 0;
  /** Each set starts with its oldest connection. */
  readonly #byAddress = new Map<string, Set<Connection>>();

  /** Returns the connection that has to be closed, if any. That connection is no longer counted. */
  add(
    address: string,
    connection: Connection,
  ): { address: string; oldest: Connection } | undefined {
    const own = this.#byAddress.get(address) ?? new Set();
    this.#byAddress.set(address, own.add(connection));
    this.size++;
    if (own.size <= MAX_PER_ADDRESS && this.size <= MAX_CONNECTIONS) return undefined;

    const [loser, [oldest = connection]] = [...this.#byAddress].reduce((most, each) =>
      each[1].size > most[1].size ? each : most,
    );
    this.delete(loser, oldest);
    return { address: loser, oldest };
  }

  delete(address: string, connection: Connection): void {
    const own = this.#byAddress.get(address);
    if (own?.delete(connection)) this.size--;
    if (own?.size === 0) this.#byAddress.delete(address);
  }

  list(): Connection[] {
    return [...this.#byAddress.values()].flatMap((own) => [...own]);
  }
}

const BYTES_PER_MS = 256;
/** A burst covers over twenty loaders, because firmware waits seconds for a block that was not sent. */
const BURST_BYTES = 4 * 2 ** 20;
const BURST_MS = BURST_BYTES / BYTES_PER_MS;
const MAX_ADDRESSES = 4_096;

/** Limits the bytes that one address can make the agent send. */
export class ByteRateLimit {
  /** When each address will have paid for what it was sent. */
  readonly #paidAt = new ExpiringMap<string, number>(MAX_ADDRESSES, 2 * BURST_MS);

  /** Adds the bytes to the address's debt, unless that is too high already. */
  spend(address: string, bytes: number): boolean {
    const now = performance.now();
    const from = Math.max(this.#paidAt.get(address) ?? now, now);
    if (from - now >= BURST_MS) return false;
    this.#paidAt.set(address, from + bytes / BYTES_PER_MS);
    return true;
  }
}
