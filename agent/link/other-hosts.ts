// The other hosts that answer ARP for the server address, and what each is known to be.
import type { Mac } from '../../shared/address.ts';
import { MOST_REPORTED } from '../../shared/agent-report.ts';
import { ExpiringMap } from '../system/expiring-map.ts';
import { STRANGER_GONE_MS, type OtherHost } from './role.ts';

/** What a host has shown itself to be: a replica, proxy ARP, an owner, or a DHCP server at our address. */
export type Evidence =
  'was listed' | 'answers for any address' | 'keeps announcing' | 'answers DHCP';

interface History {
  /** When the host first answered, counting only the time in which the replicas' MACs were known. */
  firstAt: number | undefined;
  lastAt: number;
  /** The start of its unbroken answers while this replica has been the owner. */
  contestAt: number | undefined;
  readonly evidence: Set<Evidence>;
}

/** The controller lists a new pod's MAC well within this. */
const NEWCOMER_FOR_MS = 10_000;
const REMEMBERED_FOR_MS = 60_000;
/** One lost answer does not end a contest. */
const CONTEST_ENDS_AFTER_MS = 2_500;

export class OtherHosts {
  readonly #histories = new ExpiringMap<Mac, History>(MOST_REPORTED, REMEMBERED_FOR_MS);
  readonly #listed: () => ReadonlySet<Mac> | undefined;

  /** `listed` gives the replicas' MACs, if they are known. */
  constructor(listed: () => ReadonlySet<Mac> | undefined) {
    this.#listed = listed;
  }

  /** `contested` is whether this replica is the owner. */
  answered(mac: Mac, contested: boolean): void {
    const now = performance.now();
    let history = this.#histories.get(mac);
    if (!history || now - history.lastAt > STRANGER_GONE_MS) {
      history = { firstAt: undefined, lastAt: now, contestAt: undefined, evidence: new Set() };
    }
    if (!contested || now - history.lastAt > CONTEST_ENDS_AFTER_MS) history.contestAt = undefined;
    if (contested) history.contestAt ??= now;
    const listed = this.#listed();
    history.firstAt = listed && (history.firstAt ?? now);
    // A replica that is shutting down may leave the list before it stops answering.
    if (listed?.has(mac)) history.evidence.add('was listed');
    history.lastAt = now;
    this.#histories.set(mac, history);
  }

  /** Evidence is kept until the host has stopped answering. */
  note(mac: Mac, evidence: Evidence): void {
    this.#histories.get(mac)?.evidence.add(evidence);
  }

  has(mac: Mac, evidence: Evidence): boolean {
    return this.#histories.get(mac)?.evidence.has(evidence) ?? false;
  }

  list(): OtherHost[] {
    const listed = this.#listed();
    return this.#histories.list().map(({ key: mac, value: history, msAgo: silentMs }) => ({
      mac,
      kind: !listed || listed.has(mac) ? 'peer' : kindOf(history),
      silentMs,
      contestedMs: history.lastAt - (history.contestAt ?? history.lastAt),
    }));
  }
}

function kindOf({ evidence, firstAt, lastAt }: History): OtherHost['kind'] {
  if (firstAt === undefined || evidence.has('was listed')) return 'peer';
  if (evidence.has('keeps announcing') || evidence.has('answers DHCP')) return 'peer';
  if (evidence.has('answers for any address')) return 'proxy';
  return lastAt - firstAt < NEWCOMER_FOR_MS ? 'newcomer' : 'stranger';
}
