// A config's annotations, and the changes of address that they show.
import { formatIpv4, parseIpv4, type Ipv4 } from '../../../shared/address.ts';
import { checked } from '../../../shared/checks/pool.ts';
import type { Claim } from '../../../shared/ipam/claims.ts';
import { readRecords, recordKey, writeRecord } from '../../../shared/ipam/records.ts';
import type { Finding } from '../../../shared/resources/conditions.ts';
import type { Config } from '../../../shared/resources/config.ts';
import { ANNOTATION } from '../../../shared/resources/names.ts';
import type { Edit } from '../../runtime/writes.ts';
import { addressToRemember, type EntryPlan } from './entry.ts';
import { heldBy, nameOf } from './faults.ts';

/** `entries` are those of the spec. */
export function planAnnotations(
  config: Config,
  entries: EntryPlan[],
  oldCrds: boolean,
): Edit['annotations'] {
  const records = readRecords(config);
  const text = (ip: Ipv4 | undefined) => (ip === undefined ? undefined : formatIpv4(ip));
  const lost = (entry: EntryPlan) => {
    const { claim } = entry;
    return addressToRemember(entry) === undefined
      ? (claim.shown ?? claim.remembered ?? records.lostBy(claim))
      : undefined;
  };
  const record = (
    keyOf: (claim: Claim) => string | undefined,
    valueOf: (entry: EntryPlan) => string | undefined,
  ) => writeRecord(entries.map((entry) => [keyOf(entry.claim), valueOf(entry)]));
  const remembered = (entry: EntryPlan) => text(addressToRemember(entry));
  const marked = config.metadata.annotations?.[ANNOTATION.oldCrds] !== undefined;
  const unmarkedWouldBeGos = oldCrds || (marked && config.status?.observedGeneration === undefined);
  return {
    [ANNOTATION.addresses]: record(recordKey, remembered),
    [ANNOTATION.lostAddresses]: record(recordKey, (entry) => text(lost(entry))),
    [ANNOTATION.allocated]: record(({ mac }) => mac, remembered),
    [ANNOTATION.ignoredPins]: record(
      (claim) => claim.mac ?? claim.interface,
      ({ claim }) => claim.ignoredPin,
    ),
    [ANNOTATION.oldCrds]: unmarkedWouldBeGos ? 'true' : undefined,
  };
}

/** One for each entry whose address is not the one that the config records, whatever the cause. */
export function addressChanges(config: Config, entries: EntryPlan[]): Finding[] {
  const records = readRecords(config);
  return entries.flatMap((entry) => {
    const { claim, address } = entry;
    // The older annotation cannot tell two NICs with one MAC apart, nor follow a change of MAC.
    const byMacAlone = entries.every(
      (other) => other === entry || ![other.claim.mac, other.claim.shownMac].includes(claim.mac),
    );
    const before = [
      records.addressOf(claim) ?? claim.shown ?? claim.remembered,
      byMacAlone ? records.addressOfMac(claim) : undefined,
      records.lostBy(claim),
    ].find((each) => each !== undefined && each !== address);
    if (address === undefined || before === undefined) return [];
    const nic = claim.interface ? `interface ${claim.interface}` : `MAC ${claim.mac}`;
    const change = `${formatIpv4(before)} to ${formatIpv4(address)}`;
    return {
      reason: 'AddressChanged',
      message: `${nic} on ${claim.network} went from ${change}: ${causeOf(entry, before)}`,
    };
  });
}

function causeOf({ claim, address, reserved, published }: EntryPlan, before: Ipv4): string {
  if (reserved === address) return 'the pool reserves that address for it';
  if (parseIpv4(claim.pin ?? '') === address) return 'it is pinned there';
  const holding = published?.holdings.get(before);
  const old = formatIpv4(before);
  if (published && holding) return `${old} is ${heldBy(holding, nameOf(published.pool))}`;
  const why = published && checked(published.pool).plan?.whyNot(before);
  return why ? `${old} ${why}` : `it had its new address before ${old} was restored or free again`;
}
