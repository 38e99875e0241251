// Turns a pool's settings into the bytes of its options. This runs once per change of the pool,
// so that a reply is made by copying.
import { ipv4, type Ipv4 } from '../../shared/address.ts';
import type { Server } from '../../shared/checks/pool.ts';
import type { Route, Settings } from '../../shared/checks/settings.ts';
import {
  BOOTREPLY,
  ETHERNET,
  FIELD,
  MAC_LENGTH,
  MAGIC_COOKIE,
  OPTION,
  REPLY_TYPE,
  type ReplyType,
} from './protocol.ts';

/** An option as it goes on the wire: code, length and value, repeated if the value is long. */
export interface EncodedOption {
  readonly code: number;
  readonly bytes: Uint8Array;
}

export interface PoolOptions {
  /** For each kind of reply, the fixed fields and the options that it cannot do without. */
  readonly openings: Record<ReplyType | 'INFORM', Uint8Array>;
  /** Sent whether asked for or not, as far as they fit. */
  readonly extra: readonly EncodedOption[];
  readonly joinedExtra: Uint8Array;
  /** Sent only if asked for. */
  readonly microsoftRoutes: EncodedOption | undefined;
}

const LONGEST_PART = 255;
/** The CRD allows three. This keeps an opening within any client's limit, whatever a file says. */
const MOST_DNS_SERVERS = 16;

/** `ntp` is `settings.ntp` with its host names resolved. */
export function encodePoolOptions(server: Server, settings: Settings, ntp: Ipv4[]): PoolOptions {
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
  const serverId = encodeOption(OPTION.serverId, uint32(server.serverIP));
  const times = encodeTimes(settings.leaseSeconds);
  // The mask must come before the router (RFC 2132 §3.3).
  const essential = [
    encodeOption(OPTION.subnetMask, uint32(server.subnet.mask)),
    ...unlessEmpty(OPTION.router, router === undefined ? [] : [uint32(router)]),
    ...unlessEmpty(OPTION.dns, settings.dns.slice(0, MOST_DNS_SERVERS).map(uint32)),
  ];
  const refusal = encodeOption(OPTION.message, Buffer.from('address not leased to this MAC'));
  return {
    openings: {
      OFFER: encodeOpening('OFFER', [serverId, ...times, ...essential]),
      ACK: encodeOpening('ACK', [serverId, ...times, ...essential]),
      INFORM: encodeOpening('ACK', [serverId, ...essential]),
      NAK: encodeOpening('NAK', [serverId, refusal]),
    },
    extra,
    joinedExtra: joinOptions(extra),
    microsoftRoutes: unlessEmpty(OPTION.microsoftRoutes, routes)[0],
  };
}

function encodeOpening(type: ReplyType, options: EncodedOption[]): Uint8Array {
  const header = Buffer.alloc(FIELD.options);
  header.set([BOOTREPLY, ETHERNET, MAC_LENGTH], FIELD.op);
  header.writeUInt32BE(MAGIC_COOKIE, FIELD.cookie);
  const messageType = encodeOption(OPTION.messageType, Buffer.of(REPLY_TYPE[type]));
  return Buffer.concat([header, joinOptions([messageType, ...options])]);
}

export function joinOptions(options: readonly EncodedOption[]): Uint8Array {
  return Buffer.concat(options.map(({ bytes }) => bytes));
}

/** A value of over 255 bytes goes in several parts (RFC 3396). */
export function encodeOption(code: number, value: Uint8Array): EncodedOption {
  if (value.length > LONGEST_PART) return encodeList(code, [value]);
  const bytes = Buffer.allocUnsafe(2 + value.length);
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
