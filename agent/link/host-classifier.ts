// Finds out what an unlisted host on the server address is. It does nothing while there is none.
import type { Ipv4, Mac } from '../../shared/address.ts';
import { sleep } from '../../shared/clock.ts';
import type { Logger } from '../../shared/log.ts';
import { FailureLog } from '../system/failure-log.ts';
import { proxiesAmong, PROXY_ARP_ADDRESSES, type Arp } from './arp.ts';
import type { Overheard } from './firewall.ts';
import type { OtherHosts } from './other-hosts.ts';

export interface HostClassifierOptions {
  arp: Arp;
  otherHosts: OtherHosts;
  hasNewcomer: () => boolean;
  unusedAddresses: (count: number) => Ipv4[];
  /** A current replica has no need to guess: the controller lists its peers. */
  isStale: () => boolean;
  overhear: () => Promise<Overheard>;
  log: Logger;
}

/** Answers come each second, so this pause leads to a look at every second answer. */
const PAUSE_MS = 1_900;
const LOOKS_IN_A_ROW_WITHIN_MS = 4_000;
/** A host that takes an address announces it for a few seconds. Only an owner keeps it up. */
const LOOKS_THAT_SHOW_AN_OWNER = 4;
/** A newcomer is tested before it would count as a stranger. */
const PROXY_TEST_EVERY_MS = { newcomer: 6_000, otherwise: 60_000 };
const PROXY_TEST_LISTENS_MS = 500;

export class HostClassifier {
  readonly #options: HostClassifierOptions;
  readonly #failures: FailureLog;
  #busy = false;
  #proxyTestAt = -Infinity;
  /** In how many looks in a row each MAC was found announcing. */
  #announcing = new Map<Mac, number>();
  #lookedAt = -Infinity;

  constructor(options: HostClassifierOptions) {
    this.#options = options;
    this.#failures = new FailureLog(options.log, 'cannot tell what else answers for serverIP');
  }

  /** Call at each answer from an unlisted host. What it learns goes to `otherHosts`. */
  async look(signal: AbortSignal): Promise<void> {
    if (this.#busy) return;
    this.#busy = true;
    const work = Promise.all([this.#testForProxies(signal), this.#overhear()]);
    await Promise.all([this.#failures.attempt(work, signal), sleep(PAUSE_MS, signal)]);
    this.#busy = false;
  }

  async #testForProxies(signal: AbortSignal): Promise<void> {
    const { arp, otherHosts, hasNewcomer, unusedAddresses } = this.#options;
    const pause = PROXY_TEST_EVERY_MS[hasNewcomer() ? 'newcomer' : 'otherwise'];
    if (performance.now() - this.#proxyTestAt < pause) return;
    this.#proxyTestAt = performance.now();
    // One more address than needed is probed, in case an answer is lost.
    const answers = unusedAddresses(PROXY_ARP_ADDRESSES + 1).map(async (address) => {
      const macs = new Set<Mac>();
      await arp.probe(address, PROXY_TEST_LISTENS_MS, { onAnswer: (mac) => macs.add(mac), signal });
      return [...macs];
    });
    for (const mac of proxiesAmong((await Promise.all(answers)).flat())) {
      otherHosts.note(mac, 'answers for any address');
    }
  }

  async #overhear(): Promise<void> {
    const { otherHosts, isStale, overhear } = this.#options;
    if (!isStale()) return;
    if (performance.now() - this.#lookedAt > LOOKS_IN_A_ROW_WITHIN_MS) this.#announcing.clear();
    this.#lookedAt = performance.now();
    const { announcers, dhcpServers } = await overhear();
    for (const mac of dhcpServers) otherHosts.note(mac, 'answers DHCP');
    this.#announcing = new Map(
      announcers.map((mac) => [mac, (this.#announcing.get(mac) ?? 0) + 1]),
    );
    for (const [mac, looks] of this.#announcing) {
      if (looks >= LOOKS_THAT_SHOW_AN_OWNER) otherHosts.note(mac, 'keeps announcing');
    }
  }
}
