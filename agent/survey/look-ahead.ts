// The owner asks for the next few free addresses before they are given out, so that the controller
// can skip one that another host uses, and no allocation waits for a probe.
import { formatIpv4, type Ipv4, type Mac } from '../../shared/address.ts';
import { MOST_REPORTED, type Role } from '../../shared/agent-report.ts';
import { sleep } from '../../shared/clock.ts';
import type { Logger } from '../../shared/log.ts';
import { proxiesAmong } from '../link/arp.ts';
import type { Attachment, Service } from '../link/service.ts';
import type { ServedPool } from '../pool/served-pool.ts';
import type { Findings } from '../status/findings.ts';
import { FailureLog } from '../system/failure-log.ts';
import { Wakeup } from '../system/wakeup.ts';
import type { lookUpMacs } from './arp-lookup.ts';

export interface LookAheadOptions {
  pool: Pick<ServedPool, 'freeAddresses' | 'unusedAddresses'>;
  findings: Pick<Findings, 'survey'>;
  /** A stale ledger may call an address free that a guest has since been given. */
  isCurrent: () => boolean;
  lookUpMacs: typeof lookUpMacs;
  log: Logger;
}

const AHEAD = 8;
const FIRST_LOOK_AFTER_MS = 500;
const EVERY_MS = 25_000;
/** The pause after each look keeps a burst of allocations from becoming a scan of the subnet. */
const PAUSE_MS = 2_500;

export class LookAhead implements Service {
  readonly #options: LookAheadOptions;
  readonly #failures: FailureLog;
  readonly #wakeup = new Wakeup();
  #nic = '';
  #stop: AbortController | undefined;

  constructor(options: LookAheadOptions) {
    this.#options = options;
    this.#failures = new FailureLog(options.log, 'cannot look for addresses in use');
  }

  attached({ nic }: Attachment): void {
    this.#nic = nic;
  }

  roleChanged(role: Role): void {
    this.detached();
    if (role !== 'owner') return;
    this.#stop = new AbortController();
    void this.#keepLooking(this.#stop.signal);
  }

  poolChanged(): void {
    this.#wakeup.wake();
  }

  detached(): void {
    this.#stop?.abort();
    this.#options.findings.survey = undefined;
  }

  async #keepLooking(signal: AbortSignal): Promise<void> {
    const { findings, isCurrent } = this.#options;
    let asked: Ipv4[] = [];
    let dueAt = 0;
    // The first look waits, because a new owner has guests to answer and may yet give way.
    await sleep(FIRST_LOOK_AFTER_MS, signal);
    while (!signal.aborted) {
      const next = this.#nextAddresses();
      const due = performance.now() >= dueAt || next.some((address) => !asked.includes(address));
      if (!due) {
        await this.#wakeup.wait(dueAt - performance.now(), signal);
      } else if (isCurrent()) {
        dueAt = performance.now() + EVERY_MS;
        asked = next;
        await this.#failures.attempt(this.#look(next, signal), signal);
        await sleep(PAUSE_MS, signal);
      } else {
        findings.survey = undefined;
        await sleep(PAUSE_MS, signal);
      }
    }
  }

  /** Addresses that were found in use are tried again, and do not count towards `AHEAD`. */
  #nextAddresses(): Ipv4[] {
    const { pool, findings } = this.#options;
    const next: Ipv4[] = [];
    let ahead = 0;
    for (const address of pool.freeAddresses()) {
      next.push(address);
      if (!findings.survey?.inUse.has(address)) ahead++;
      if (ahead === AHEAD || next.length === MOST_REPORTED) break;
    }
    return next;
  }

  async #look(free: Ipv4[], signal: AbortSignal): Promise<void> {
    const { pool, findings, lookUpMacs, log } = this.#options;
    // A pool that is nearly full has too few free addresses to show proxy ARP for what it is.
    const further = free.length > 0 && free.length < AHEAD ? pool.unusedAddresses(AHEAD) : [];
    const answers = await lookUpMacs(this.#nic, [...new Set([...free, ...further])], signal);
    if (signal.aborted) return;
    const proxies = proxiesAmong(answers.values());
    const inUse = new Map<Ipv4, Mac>();
    // The guest that was given an address during the look may be the one that answered.
    for (const address of this.#nextAddresses()) {
      const mac = answers.get(address);
      if (!mac || proxies.has(mac)) continue;
      inUse.set(address, mac);
      if (findings.survey?.inUse.has(address)) continue;
      log.warn({ address: formatIpv4(address), mac }, 'another host uses a free address');
    }
    findings.survey = { inUse, proxies };
  }
}
