// What a config remembers in its annotations, which backups keep although they drop statuses.
import { parseIpv4, parseMac, type Mac } from '../address.ts';
import type { Config } from '../resources/config.ts';
import { ANNOTATION } from '../resources/names.ts';
import { readJsonMap } from '../text.ts';
import type { NicName } from './entries.ts';

type Values = [key: string | undefined, value: string | undefined][];

/** As in `addresses` and `lost-addresses`. */
export const recordKey = (nic: NicName): string => `${nic.network}/${nic.interface ?? nic.mac}`;

export function readRecords({ metadata: { annotations = {} } }: Config) {
  const read = (annotation: string) =>
    new Map(
      Array.from(readJsonMap(annotations[annotation]) ?? [], ([key, value]) => [
        parseMac(key) ?? key,
        value,
      ]),
    );
  const addresses = read(ANNOTATION.addresses);
  const lost = read(ANNOTATION.lostAddresses);
  const byMac = read(ANNOTATION.allocated);
  const ignoredPins = read(ANNOTATION.ignoredPins);

  const ofNic = (map: Map<string, string>, nic: NicName) =>
    parseIpv4(
      map.get(recordKey(nic)) ?? map.get(recordKey({ ...nic, interface: undefined })) ?? '',
    );
  const ofMac = ({ mac }: NicName) => parseIpv4(byMac.get(mac ?? '') ?? '');
  return {
    addressOf: (nic: NicName) => ofNic(addresses, nic) ?? ofMac(nic),
    /** By the older annotation alone, which has one address for each MAC. */
    addressOfMac: ofMac,
    /** An address that the NIC had, and that has since gone to another. */
    lostBy: (nic: NicName) => ofNic(lost, nic),
    ignores: (claim: NicName & { shownMac: Mac | undefined }, pin: string | undefined) =>
      [claim.mac, claim.shownMac, claim.interface].some(
        (key) => key && pin && ignoredPins.get(key) === pin,
      ),
  };
}

/** An annotation's value; undefined if there is nothing to note. */
export function writeRecord(values: Values): string | undefined {
  const present = values.filter(([key, value]) => key !== undefined && value !== undefined);
  return present.length > 0 ? JSON.stringify(Object.fromEntries(present)) : undefined;
}

/** Whether the status was last written under the Go controller, whose CRD drops its generation. */
export function isLeftByGo({ metadata, status }: Config): boolean {
  const ours = metadata.annotations?.[ANNOTATION.oldCrds] !== undefined;
  return status !== undefined && status.observedGeneration === undefined && !ours;
}
