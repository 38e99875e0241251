import { MapText } from '../system/map-text.ts';

type ByAddress = Record<string, string>;
export type AddressMap = ByAddress | MapText;

export interface Difference {
  /** Those added, changed or dropped. */
  keys: string[];
  /** Has the values that those keys had, and perhaps others. */
  before: ByAddress;
}

/** Follows the versions of one map. */
export class MapChanges {
  latest: ByAddress = {};
  #text: MapText | undefined;

  take(next: AddressMap): Difference {
    const earlier = this.#text;
    this.#text = next instanceof MapText ? next : undefined;
    if (!(next instanceof MapText)) return this.#replace(next);
    return earlier
      ? this.#patch(earlier.parse(next), next.parse(earlier))
      : this.#replace(next.parse());
  }

  #replace(after: ByAddress): Difference {
    const before = this.latest;
    this.latest = after;
    return { keys: keysThatDiffer(before, after), before };
  }

  #patch(before: ByAddress, after: ByAddress): Difference {
    const keys = keysThatDiffer(before, after);
    for (const key of keys) {
      if (Object.hasOwn(after, key)) this.latest[key] = after[key] ?? '';
      else Reflect.deleteProperty(this.latest, key);
    }
    return { keys, before };
  }
}

function keysThatDiffer(before: ByAddress, after: ByAddress): string[] {
  const changed = Object.keys(after).filter((key) => before[key] !== after[key]);
  return changed.concat(Object.keys(before).filter((key) => !Object.hasOwn(after, key)));
}
