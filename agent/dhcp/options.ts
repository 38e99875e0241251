// Turns a pool's settings into the bytes of its options. This runs once per change of the pool,
// so that a reply is made by copying.
import { ipv4, type Ipv4 } from '../../shared/address.ts';
import type { Link } from '../../shared/pool/addressing.ts';
import type { Route, Settings } from '../../shared/pool/settings.ts';
import { OPTION } from './protocol.ts';

/** An option as it goes on the wire: code, length and value, repeated if the value is long. */
export interface EncodedOption {
  readonly code: number;
  readonly bytes: Uint8Array;
}

export interface PoolOptions {
  readonly serverId: EncodedOption;
  /** The lease time, T1 and T2. */
  readonly times: readonly EncodedOption[];
  /** The mask, then the router (RFC 2132 §3.3), then DNS: a guest is of no use without them. */
  readonly essential: readonly EncodedOption[];
  /** Sent whether asked for or not, as far as they fit. */
  readonly extra: readonly EncodedOption[];
  /** `extra`, and the options that are sent only when asked for, indexed by code. */
  readonly byCode: readonly (EncodedOption | undefined)[];
}

const LONGEST_PART = 255;

/** `ntp` is `settings.ntp` with its host names resolved. */
export function encodePoolOptions(link: Link, settings: Settings, ntp: Ipv4[]): PoolOptions {
  const { router, domainName, mtu } = settings;
  const routes = withDefaultRoute(settings).map(encodeRoute);
  const extra = [
    ...unlessEmpty(OPTION.mtu, mtu ? [Buffer.of(mtu >> 8, mtu & 255)] : []),
    ...unlessEmpty(OPTION.routes, routes),
    ...unlessEmpty(OPTION.domainName, domainName ? [Buffer.from(domainName)] : []),
    ...unlessEmpty(OPTION.domainSearch, encodeSearchList(settings.domainSearch)),
    ...unlessEmpty(OPTION.ntp, ntp.map(uint32)),
    ...settings.options.map(({ code, value }) => encodeOption(code, value)),
  ];
  const known = [...extra, ...unlessEmpty(OPTION.microsoftRoutes, routes)];
  return {
    serverId: encodeOption(OPTION.serverId, uint32(link.serverIP)),
    times: encodeTimes(settings.leaseSeconds),
    essential: [
      encodeOption(OPTION.subnetMask, uint32(link.subnet.mask)),
      ...unlessEmpty(OPTION.router, router === undefined ? [] : [uint32(router)]),
      ...unlessEmpty(OPTION.dns, settings.dns.map(uint32)),
    ],
    extra,
    byCode: Array.from({ length: 256 }, (_, code) => known.find((one) => one.code === code)),
  };
}

/** A value of over 255 bytes goes in several parts (RFC 3396). */
export function encodeOption(code: number, value: Uint8Array): EncodedOption {
  if (value.length > LONGEST_PART) return encodeList(code, [value]);
  const bytes = new Uint8Array(2 + value.length);
  bytes[0] = code;
  bytes[1] = value.length;
  bytes.set(value, 2);
  return { code, bytes };
}

/** A part ends between items where it can, because some clients read each part by itself. */
function encodeList(code: number, items: Uint8Array[]): EncodedOption {
  const parts: number[][] = [];
  for (const item of items) {
    for (let at = 0; at < item.length; at += LONGEST_PART) {
      const piece = item.subarray(at, at + LONGEST_PART);
      const open = parts.at(-1);
      if (open && open.length + piece.length <= LONGEST_PART) open.push(...piece);
      else parts.push([...piece]);
    }
  }
  return { code, bytes: Uint8Array.from(parts.flatMap((part) => [code, part.length, ...part])) };
}

function unlessEmpty(code: number, items: Uint8Array[]): EncodedOption[] {
  return items.length > 0 ? [encodeList(code, items)] : [];
}

function uint32(value: number): Buffer {
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32BE(value);
  return bytes;
}

/** RFC 2131 §4.4.5. A lease of a few seconds has no room for T1 < T2 < its end. */
function encodeTimes(leaseSeconds: number): EncodedOption[] {
  const lease = encodeOption(OPTION.leaseTime, uint32(leaseSeconds));
  const t1 = Math.floor(leaseSeconds * 0.5);
  const t2 = Math.floor(leaseSeconds * 0.875);
  if (t1 === 0 || t1 === t2) return [lease];
  return [
    lease,
    encodeOption(OPTION.renewalTime, uint32(t1)),
    encodeOption(OPTION.rebindingTime, uint32(t2)),
  ];
}

const EVERYWHERE = { network: ipv4(0), broadcast: ipv4(-1), mask: ipv4(0), prefixLength: 0 };

/** A client that gets option 121 ignores option 3 (RFC 3442), so the router must be in both. */
function withDefaultRoute({ routes, router }: Settings): Route[] {
  const hasDefault = routes.some(({ destination }) => destination.prefixLength === 0);
  if (routes.length === 0 || router === undefined || hasDefault) return routes;
  return [...routes, { destination: EVERYWHERE, gateway: router }];
}

function encodeRoute({ destination: { network, prefixLength }, gateway }: Route): Buffer {
  const significant = uint32(network).subarray(0, Math.ceil(prefixLength / 8));
  return Buffer.concat([Buffer.of(prefixLength), significant, uint32(gateway)]);
}

const POINTER = 0xc000;
const FURTHEST_POINTER = 0x3fff;

/** RFC 3397 §2: DNS names, where a suffix seen before becomes a pointer (RFC 1035 §4.1.4). */
function encodeSearchList(domains: string[]): Buffer[] {
  const offsets = new Map<string, number>();
  const encodeAt = (offset: number, labels: string[]): number[] => {
    const [label, ...rest] = labels;
    if (label === undefined) return [0];
    const suffix = labels.join('.');
    const earlier = offsets.get(suffix);
    if (earlier !== undefined) return [(POINTER | earlier) >> 8, earlier & 255];
    if (offset <= FURTHEST_POINTER) offsets.set(suffix, offset);
    return [label.length, ...Buffer.from(label), ...encodeAt(offset + 1 + label.length, rest)];
  };

  let length = 0;
  return domains.map((domain) => {
    const name = Buffer.from(encodeAt(length, domain.split('.')));
    length += name.length;
    return name;
  });
}
