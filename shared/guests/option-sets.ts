// A NIC's settings as a pool stores them. Its script is one set and the rest another, each under its
// digest, so that NICs share what they have in common. The host name, which none share, stands apart.
import { storedBytes } from '../checks/limits.ts';
import { FieldCheck } from '../checks/problem.ts';
import { readNicDhcp } from '../checks/settings-nic.ts';
import { digest } from '../digest.ts';
import { memo } from '../memo.ts';
import type { NicDhcp } from '../resources/config.ts';
import type { GuestsStatus } from '../resources/ippool.ts';
import { KEY_SEPARATOR } from '../resources/settings-schema.ts';

/** Long enough that no tenant can make a set with the key of another's. */
const KEY_DIGITS = 20;

/** The most that one namespace's settings may take of a pool. */
export const NAMESPACE_BYTES = 256 * 1024;

export interface OptionSet {
  key: string;
  /** Of its text in the pool. */
  bytes: number;
  /** Made when needed, since a thousand configs may each have the same long script. */
  text(): string;
}

export interface PackedSettings {
  hostname: string | undefined;
  /** The value in `options`. */
  keys: string | undefined;
  sets: OptionSet[];
}

export const packSettings = memo((given: NicDhcp): PackedSettings => {
  const { hostname, boot, ...rest } =
    readNicDhcp(new FieldCheck([], 'InvalidOption', []), given) ?? {};
  const { script, ...files } = boot ?? {};
  const hasFiles = boot && (!script || Object.keys(files).length > 0);
  const parts = [hasFiles ? { ...rest, boot: files } : rest, script ? { boot: { script } } : {}];
  const sets = parts.filter((part) => Object.keys(part).length > 0).map(setOf);
  return { hostname, keys: sets.map(({ key }) => key).join(KEY_SEPARATOR) || undefined, sets };
});

function setOf(part: NicDhcp): OptionSet {
  const text = () => JSON.stringify(part);
  const json = text();
  return { key: digest(json, KEY_DIGITS), bytes: storedBytes(json), text };
}

const storedSetsOf = memo((_guests: GuestsStatus) => new Map<string, OptionSet>());

/** What a pool has for this MAC now. */
export function storedSettings(guests: GuestsStatus, mac: string): PackedSettings {
  const [keys, known] = [guests.options?.[mac], storedSetsOf(guests)];
  const sets = (keys?.split(KEY_SEPARATOR) ?? []).flatMap((key) => {
    const text = guests.optionSets?.[key];
    if (text === undefined) return [];
    const set = known.get(key) ?? { key, bytes: storedBytes(text), text: () => text };
    known.set(key, set);
    return set;
  });
  return { hostname: guests.hostnames?.[mac], keys, sets };
}

/** Whether the pool has just these settings for the MAC. */
export function isStored(
  { hostname, keys }: PackedSettings,
  guests: GuestsStatus | undefined,
  mac: string,
): boolean {
  return guests?.hostnames?.[mac] === hostname && guests?.options?.[mac] === keys;
}
