// Reads the API's versions of a pool. To parse a ledger of 16,000 for each new lease would keep
// packets waiting, and leave garbage enough for a full collection. So the large maps stay text.
import type { IPPool } from '../../shared/resources/ippool.ts';
import { MapText } from '../system/map-text.ts';

const LARGE_MAPS = ['allocated', 'hostnames'] as const;
type LargeMap = (typeof LARGE_MAPS)[number];

export interface PoolVersion extends IPPool {
  /** The maps that were taken out of `status.ipv4`. */
  unparsed?: Partial<Record<LargeMap, MapText>>;
}

/** The version's `status.ipv4`, with each large map in whichever form it came. */
export function ipv4StatusOf({ status, unparsed }: PoolVersion) {
  return status?.ipv4 && { ...status.ipv4, ...unparsed };
}

/** A map that has anything but addresses and plain names is left to `JSON.parse`. */
const PLAIN_MAP = new RegExp(`"(${LARGE_MAPS.join('|')})":\\{("[\\w.:",-]*\\w")\\}`, 'g');

/** A watch event, a list or a refusal. */
interface Answer {
  object?: PoolVersion;
  items?: PoolVersion[];
}

/** Returns a stand-in for `JSON.parse`, for the answers about one pool. */
export function versionParser(): (text: string) => unknown {
  let latest: PoolVersion['unparsed'];
  return (text) => {
    const cut: string[] = [];
    const answer: Answer | null = JSON.parse(
      text.replace(PLAIN_MAP, (_, name, entries) => `"${name}":${cut.push(entries) - 1}`),
    );
    if (cut.length === 0) return answer;

    const pool = answer?.object ?? answer?.items?.[0];
    const ipv4 = pool?.status?.ipv4 ?? {};
    const unparsed: PoolVersion['unparsed'] = {};
    for (const name of LARGE_MAPS) {
      const index = ipv4[name];
      if (typeof index !== 'number') continue;
      unparsed[name] = new MapText(cut[index] ?? '', latest?.[name]);
      delete ipv4[name];
    }
    // Some other field has a map of the same name.
    if (!pool || Object.keys(unparsed).length !== cut.length) return JSON.parse(text);
    pool.unparsed = latest = unparsed;
    return answer;
  };
}
