// What configs ask of pools, parsed once from spec, status and annotations.
import { parseIpv4, parseMac, type Ipv4, type Mac } from '../address.ts';
import { byAge, isDeleting } from '../kube/object.ts';
import { memo } from '../memo.ts';
import type { Config } from '../resources/config.ts';
import { ANNOTATION, qualifyNetwork } from '../resources/names.ts';
import { readJsonMap } from '../text.ts';

/** One MAC of one config on one network. */
export interface Claim {
  config: Config;
  network: string;
  mac: Mac;
  /** Its place in `spec.networkConfigs`; undefined if only the status still has it. */
  position: number | undefined;
  /** In the spec of a config that is neither paused nor being deleted. */
  wanted: boolean;
  /** The pin to apply, as written. */
  pin: string | undefined;
  /** A pin that the Go controller never applied. Applying it now would renumber the VM. */
  ignoredPin: string | undefined;
  /** The address that the config's status shows as held. */
  shown: Ipv4 | undefined;
  /** The address that it held last, by its annotation or a Pending entry. */
  remembered: Ipv4 | undefined;
}

export const claimsOf = memo((config: Config): Claim[] => {
  const { metadata, spec, status } = config;
  const mirror = readMacMap(metadata.annotations?.[ANNOTATION.allocated]);
  const ignoredPins = readMacMap(metadata.annotations?.[ANNOTATION.ignoredPins]);
  const leftByGo =
    metadata.annotations?.[ANNOTATION.allocated] === undefined &&
    status?.observedGeneration === undefined;

  const claims: Claim[] = [];
  const claimFor = (entry: { networkName?: string; macAddress?: string }) => {
    const mac = parseMac(entry.macAddress ?? '');
    if (!mac || !entry.networkName) return undefined;
    const network = qualifyNetwork(entry.networkName, metadata.namespace);
    const known = claims.find((claim) => claim.mac === mac && claim.network === network);
    if (known) return known;
    const claim: Claim = {
      config,
      network,
      mac,
      position: undefined,
      wanted: false,
      pin: undefined,
      ignoredPin: undefined,
      shown: undefined,
      remembered: parseIpv4(mirror.get(mac) ?? ''),
    };
    claims.push(claim);
    return claim;
  };

  for (const entry of status?.networkConfigs ?? []) {
    const ip = parseIpv4(entry.allocatedIPAddress ?? '');
    const claim = ip === undefined ? undefined : claimFor(entry);
    if (claim) claim[entry.state === 'Pending' ? 'remembered' : 'shown'] = ip;
  }
  for (const [position, entry] of (spec?.networkConfigs ?? []).entries()) {
    const claim = claimFor(entry);
    if (!claim || claim.position !== undefined) continue;
    claim.position = position;
    claim.wanted = !spec?.paused && !isDeleting(config);
    const pin = entry.ipAddress || undefined;
    const ignored = pin === ignoredPins.get(claim.mac) || (leftByGo && contradicts(pin, claim));
    claim[ignored ? 'ignoredPin' : 'pin'] = pin;
  }
  return claims;
});

/** Whether a pin names another address than the one that the claim has or had. */
export function contradicts(pin: string | undefined, { shown, remembered }: Claim): boolean {
  const held = shown ?? remembered;
  return pin !== undefined && held !== undefined && parseIpv4(pin) !== held;
}

/** Sorts first those that already show an address, then the oldest. */
export function bySeniority(a: Claim, b: Claim): number {
  return Number(a.shown === undefined) - Number(b.shown === undefined) || byAge(a.config, b.config);
}

/** Of the claims to one MAC on one network, the one that gets its address. */
export function holderAmong(claims: Claim[]): Claim | undefined {
  return claims.filter((claim) => claim.wanted).sort(bySeniority)[0];
}

function readMacMap(text: string | undefined): Map<Mac | undefined, string> {
  return new Map([...(readJsonMap(text) ?? [])].map(([mac, value]) => [parseMac(mac), value]));
}

/** An annotation's value; undefined if there is nothing to note. */
export function writeMacMap(entries: [Mac, string | undefined][]): string | undefined {
  const present = entries.filter(([, value]) => value !== undefined);
  return present.length > 0 ? JSON.stringify(Object.fromEntries(present)) : undefined;
}
