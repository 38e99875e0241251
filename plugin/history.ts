// `history`: who held an address, or what a VM held, from the record that the controller keeps.
import { parseMac } from '../shared/address.ts';
import { InputError } from '../shared/errors.ts';
import { formatAddress } from '../shared/ipam/family.ts';
import { keyOf, refOf, timestamp } from '../shared/kube/object.ts';
import { appendTo } from '../shared/multimap.ts';
import { completeSince, HISTORIES } from '../shared/resources/history.ts';
import type { HistoryPage, Tenure } from '../shared/resources/history.ts';
import { IPPOOLS, type IPPool } from '../shared/resources/ippool.ts';
import { isInSubnet, parseAddress, refuseMalformedAddress } from './families.ts';
import { notInstalled } from './pools.ts';
import { listVisible, parseName, type Session } from './session.ts';
import { age, printable, type Table } from './terminal.ts';

interface HistoryRow extends Omit<Tenure, 'ip'> {
  /** As `NS/NAME`. */
  pool: string;
  address: string;
}

export interface History {
  /** Oldest first. */
  items: HistoryRow[];
  /** How far back the record goes, for each pool that the question concerns. */
  records: { pool: string; since: string }[];
}

interface Question {
  matches: (tenure: Tenure) => boolean;
  /** Whether the question could apply to this pool, even if the pool's record has no match. */
  concerns: (pool: IPPool) => boolean;
}

function questionOf(session: Session, text: string): Question {
  const [address, mac] = [parseAddress(text), parseMac(text)];
  if (address !== undefined) {
    const stored = formatAddress(address);
    return { matches: ({ ip }) => ip === stored, concerns: (pool) => isInSubnet(pool, address) };
  }
  if (mac) return { matches: (tenure) => tenure.mac === mac, concerns: () => true };
  if (/^[\d.]+\.\d+$/.test(text)) throw new InputError(`${text} is not an IPv4 address`);
  refuseMalformedAddress(text);
  const { name, namespace } = parseName(session, text);
  const matches = ({ vm = '' }: Tenure) =>
    namespace ? vm === keyOf({ namespace, name }) : refOf(vm).name === name;
  return { matches, concerns: () => true };
}

export async function readHistory(session: Session, text: string): Promise<History> {
  const { client, namespace } = session;
  const { matches, concerns } = questionOf(session, text);
  const [pages, pools] = await Promise.all([
    listVisible(client, HISTORIES, [namespace]),
    listVisible(client, IPPOOLS, [namespace]),
  ]).catch(notInstalled);
  if (!pages.complete) {
    console.error("access denied to other namespaces, so their pools' history is not read");
  }
  const byPool = new Map<string, HistoryPage[]>();
  for (const page of pages.items) {
    appendTo(byPool, keyOf({ ...page.metadata, name: page.spec.pool }), page);
  }

  const found = [...byPool].flatMap(([pool, own]) =>
    own.flatMap(({ spec }) => spec.tenures.filter(matches).map((tenure) => ({ pool, ...tenure }))),
  );
  const items = found
    .sort((a, b) => Date.parse(a.from) - Date.parse(b.from))
    .map(({ ip, from, to, ...rest }) => {
      return { address: ip, ...rest, from: inSeconds(from), to: to && inSeconds(to) };
    });
  const concerned =
    items.length > 0
      ? items.map(({ pool }) => pool)
      : pools.items.filter(concerns).map(({ metadata }) => keyOf(metadata));
  const records = [...new Set(concerned)].flatMap((pool) => {
    const since = completeSince(byPool.get(pool) ?? []);
    return since ? { pool, since: inSeconds(since) } : [];
  });
  return { items, records };
}

const inSeconds = (time: string) => timestamp(Date.parse(time));

export function historyTable({ items }: History): Table {
  return [
    ['ADDRESS', 'MAC', 'VM', 'POOL', 'FROM', 'TO'],
    ...items.map(({ address, mac = '<none>', vm = '<none>', pool, from, earlier, to = 'now' }) =>
      [address, mac, vm, pool, earlier ? `<${from}` : from, to].map(printable),
    ),
  ];
}

export function describeCoverage({ records }: History): string[] {
  return records.map(({ pool, since }) =>
    printable(`The record of IPPool ${pool} goes back to ${since} (${age(since)} ago).`),
  );
}
