// Shares something of which there is only so much, such as connections, among clients.

export interface Limits {
  total: number;
  perClient: number;
  /** What a client may have once half of the total is taken, so that a few cannot take it all. */
  perClientWhenScarce: number;
}

export class Quota {
  readonly #limits: Limits;
  readonly #held = new Map<string, number>();
  #taken = 0;

  constructor(limits: Limits) {
    this.#limits = limits;
  }

  get taken(): number {
    return this.#taken;
  }

  take(client: string): boolean {
    const { total, perClient, perClientWhenScarce } = this.#limits;
    const held = this.#held.get(client) ?? 0;
    const most = this.#taken < total / 2 ? perClient : perClientWhenScarce;
    if (this.#taken >= total || held >= most) return false;
    this.#held.set(client, held + 1);
    this.#taken++;
    return true;
  }

  release(client: string): void {
    const held = (this.#held.get(client) ?? 0) - 1;
    if (held > 0) this.#held.set(client, held);
    else this.#held.delete(client);
    this.#taken--;
  }

  clear(): void {
    this.#held.clear();
    this.#taken = 0;
  }
}
