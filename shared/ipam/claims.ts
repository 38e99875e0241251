// What configs ask of pools, parsed once from spec, status and annotations.
import { parseIpv4, type Ipv4, type Mac } from '../address.ts';
import { byAge, isDeleting, keyOf } from '../kube/object.ts';
import { memo } from '../memo.ts';
import type { Config, ConfigEntryStatus } from '../resources/config.ts';
import { pairNics, readEntries, type Listed } from './entries.ts';
import type { Address } from './family.ts';
import { isLeftByGo, readRecords } from './records.ts';

/** One NIC of one config on one network. */
export interface Claim<A extends Address = Ipv4> {
  config: Config;
  /** Unique among all claims. */
  id: string;
  /** Its `holderKey`, which another config may claim too. */
  key: string;
  network: string;
  /** As `NS/NAME`. */
  vm: string;
  /** Without one, the NIC is known by its MAC. */
  interface: string | undefined;
  /** The spec's. A running instance may have another. */
  mac: Mac | undefined;
  /** Its place in `spec.networkConfigs`; undefined if only the status still has it. */
  position: number | undefined;
  /** In the spec of a config that is neither paused nor being deleted. */
  wanted: boolean;
  /** The pin to apply, as written. */
  pin: string | undefined;
  /** A pin that the Go controller never applied. Applying it now would renumber the VM. */
  ignoredPin: string | undefined;
  /** Its entry in the config's status. */
  entry: ConfigEntryStatus | undefined;
  /** The address that the entry shows as held, and the MAC that it shows beside it. */
  shown: A | undefined;
  shownMac: Mac | undefined;
  /** The address that it held last, by its annotations or a Pending entry. */
  remembered: A | undefined;
}

/** Who an address belongs to: a VM's interface, or else a MAC. */
export function holderKey(nic: { vm: string; interface?: string; mac?: string }): string {
  return nic.interface ? `${nic.vm} ${nic.interface}` : (nic.mac ?? '');
}

/** An entry of the spec that `checkConfig` refuses makes no claim. */
export const claimsOf = memo((config: Config): Claim[] => {
  const { metadata, spec, status } = config;
  const asked = readEntries(spec?.networkConfigs, metadata.namespace).filter(
    ({ entry, mac }) => mac || !entry.macAddress,
  );
  const inStatus = readEntries(status?.networkConfigs, metadata.namespace);
  const pairs = pairNics(asked, inStatus);

  const vm = vmOf(config);
  const records = readRecords(config);
  const claimFor = (
    nic: Listed<ConfigEntryStatus>,
    listed: Listed<ConfigEntryStatus> | undefined,
  ): Claim => {
    const address = parseIpv4(listed?.entry.allocatedIPAddress ?? '');
    const waits = listed?.entry.state === 'Pending';
    return {
      config,
      id: `${keyOf(metadata)} ${nic.network} ${nic.interface ?? nic.mac}`,
      key: holderKey({ ...nic, vm }),
      network: nic.network,
      vm,
      interface: nic.interface,
      mac: nic.mac,
      position: undefined,
      wanted: false,
      pin: undefined,
      ignoredPin: undefined,
      entry: listed?.entry,
      shown: waits ? undefined : address,
      shownMac: listed?.mac,
      remembered: (waits ? address : undefined) ?? records.addressOf(nic),
    };
  };

  const claims = asked.map((nic) => {
    const claim = claimFor(nic, pairs.get(nic));
    claim.position = nic.position;
    claim.wanted = !spec?.paused && !isDeleting(config);
    const pin = nic.entry.ipAddress || undefined;
    const ignored = records.ignores(claim, pin) || (isLeftByGo(config) && contradicts(pin, claim));
    claim[ignored ? 'ignoredPin' : 'pin'] = pin;
    return claim;
  });
  const paired = new Set(pairs.values());
  const dropped = inStatus
    .filter((listed) => !paired.has(listed))
    .map((listed) => claimFor(listed, listed));
  return claims.concat(dropped.filter(({ shown }) => shown !== undefined));
});

/** `vmName` may be any text. One that no VM could have would only take up room in a ledger. */
function vmOf({ metadata: { namespace, name }, spec }: Config): string {
  const isName = /^[a-z0-9][a-z0-9.-]{0,252}$/.test(spec?.vmName ?? '');
  return keyOf({ namespace, name: spec && isName ? spec.vmName : name });
}

export const configKeyOf = ({ config }: Claim): string => keyOf(config.metadata);

/** Whether a pin names another address than the one that the claim has or had. */
export function contradicts(pin: string | undefined, { shown, remembered }: Claim): boolean {
  const held = shown ?? remembered;
  return pin !== undefined && held !== undefined && parseIpv4(pin) !== held;
}

/** Sorts first those that already show an address, then the oldest. */
export function bySeniority<A extends Address>(a: Claim<A>, b: Claim<A>): number {
  return Number(a.shown === undefined) - Number(b.shown === undefined) || byAge(a.config, b.config);
}

/** Of the claims to one MAC on one network, the one that gets its address. */
export function holderAmong(claims: Claim[]): Claim | undefined {
  return claims.filter((claim) => claim.wanted).sort(bySeniority)[0];
}

/** Whether two versions of a claim ask for the same. */
export function asksTheSame<A extends Address>(a: Claim<A>, b: Claim<A>): boolean {
  return (
    a === b ||
    (a.config.metadata.uid === b.config.metadata.uid &&
      isDeleting(a.config) === isDeleting(b.config) &&
      a.wanted === b.wanted &&
      a.mac === b.mac &&
      a.pin === b.pin)
  );
}
