// Guests decide when agents' findings change, and each write of a pool goes whole to every agent.
// So a change is written at once, and the next one only after a rest.
import type { Finding } from '../../../shared/resources/conditions.ts';
import { networkOf, type IPPool } from '../../../shared/resources/ippool.ts';
import { same } from '../../runtime/same.ts';
import { LatestValues, on, type Watch } from '../../runtime/watches.ts';
import { storedAgentFindings } from './findings.ts';

const REST_MS = 10_000;

export class FindingsPace {
  /** By the pool's UID. */
  readonly #resting = new LatestValues<{ network: string; findings: Finding[] }>();

  /** Wakes the pool's network when its rest ends. */
  readonly watch: Watch = on(this.#resting, ({ network }) => [network]);

  /** The findings to store, given the latest. */
  of(pool: IPPool, findings: Finding[]): Finding[] {
    const { uid = '' } = pool.metadata;
    const resting = this.#resting.get(uid);
    if (resting) return resting.findings;
    if (!same(findings, storedAgentFindings(pool))) {
      this.#resting.set(uid, { network: networkOf(pool), findings });
      setTimeout(() => this.#resting.set(uid, undefined), REST_MS).unref();
    }
    return findings;
  }
}
