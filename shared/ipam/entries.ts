// Which entries, of a config or of a VM's NICs, stand for the same NIC.
import { parseMac, type Mac } from '../address.ts';
import type { ConfigEntryStatus } from '../resources/config.ts';
import { qualifyNetwork } from '../resources/names.ts';

export interface NicName {
  /** As `NS/NAME`. */
  network: string;
  interface: string | undefined;
  mac: Mac | undefined;
}

/** A config's entry as its spec or its status has it. */
export interface Listed<Entry> extends NicName {
  entry: Entry;
  position: number;
}

/** Leaves out the entries that name no NIC, or one that an earlier entry names. */
export function readEntries<Entry extends ConfigEntryStatus>(
  entries: Entry[] = [],
  namespace: string | undefined,
): Listed<Entry>[] {
  const seen = new Set<string>();
  return entries.flatMap((entry, position) => {
    const network = qualifyNetwork(entry.networkName ?? '', namespace);
    const [name, mac] = [entry.interface || undefined, parseMac(entry.macAddress ?? '')];
    const nic = `${network} ${name ?? mac}`;
    if (!entry.networkName || !(name ?? mac) || seen.has(nic)) return [];
    seen.add(nic);
    return { entry, position, network, interface: name, mac };
  });
}

/** From the surest sign to the least: a NIC can be renamed, and once had no name in its config. */
const SAME_NIC: ((now: NicName, before: NicName) => boolean)[] = [
  (now, before) => now.interface !== undefined && now.interface === before.interface,
  (now, before) => now.mac !== undefined && now.mac === before.mac,
  (now, before) => now.interface !== undefined && before.interface === undefined,
];

/** For each NIC, the earlier entry that it continues, if any. */
export function pairNics<Now extends NicName, Before extends NicName>(
  nics: Now[],
  earlier: Before[],
): Map<Now, Before> {
  const [pairs, unpaired] = [new Map<Now, Before>(), [...earlier]];
  for (const isSame of SAME_NIC) {
    for (const nic of nics) {
      const at = pairs.has(nic)
        ? -1
        : unpaired.findIndex((each) => each.network === nic.network && isSame(nic, each));
      const [before] = at < 0 ? [] : unpaired.splice(at, 1);
      if (before) pairs.set(nic, before);
    }
  }
  return pairs;
}
