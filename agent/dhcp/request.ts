import { ipv4, type Ipv4 } from '../../shared/address.ts';
import {
  BOOTREQUEST,
  BROADCAST_FLAG,
  ETHERNET,
  FIELD,
  MAC_LENGTH,
  MAGIC_COOKIE,
  OPTION,
  REQUEST_TYPE,
  type RequestType,
} from './protocol.ts';

export const MALFORMATIONS = [
  'truncated',
  'not_a_request',
  'bad_hardware_type',
  'bad_cookie',
  'bad_option',
  'bad_message_type',
] as const;
export type Malformation = (typeof MALFORMATIONS)[number];

/** Option values by code. The parts of a long option are joined (RFC 3396). */
export type OptionValues = ReadonlyMap<number, Buffer>;

/** A client's message. An address that is zero on the wire is undefined here. */
export interface Request {
  readonly type: RequestType;
  readonly xid: number;
  readonly broadcast: boolean;
  readonly ciaddr: Ipv4 | undefined;
  readonly giaddr: Ipv4 | undefined;
  /** The MAC as a 48-bit number, so that finding its lease builds no string. */
  readonly chaddr: number;
  readonly requestedAddress: Ipv4 | undefined;
  readonly serverId: Ipv4 | undefined;
  readonly options: OptionValues;
}

/** Options that are read as numbers, and so must have exactly this many bytes. */
const FIXED_LENGTHS = [
  { code: OPTION.messageType, length: 1 },
  { code: OPTION.requestedAddress, length: 4 },
  { code: OPTION.serverId, length: 4 },
  { code: OPTION.maxMessageSize, length: 2 },
];

/** Bits of option 52 (RFC 2132 §9.3). */
const OVERLOADS_FILE = 1;
const OVERLOADS_SNAME = 2;

/** Never throws: a packet that is not a DHCP request yields the reason why. */
export function decodeRequest(packet: Buffer): Request | Malformation {
  if (packet.length < FIELD.options) return 'truncated';
  if (packet[FIELD.op] !== BOOTREQUEST) return 'not_a_request';
  if (packet[FIELD.htype] !== ETHERNET || packet[FIELD.hlen] !== MAC_LENGTH) {
    return 'bad_hardware_type';
  }
  if (packet.readUInt32BE(FIELD.cookie) !== MAGIC_COOKIE) return 'bad_cookie';

  const options = readOptions(packet);
  if (!options) return 'bad_option';
  for (const { code, length } of FIXED_LENGTHS) {
    if ((options.get(code)?.length ?? length) !== length) return 'bad_option';
  }
  const type = requestType(options.get(OPTION.messageType)?.[0]);
  if (!type) return 'bad_message_type';

  return {
    type,
    xid: packet.readUInt32BE(FIELD.xid),
    broadcast: (packet.readUInt16BE(FIELD.flags) & BROADCAST_FLAG) !== 0,
    ciaddr: readAddress(packet, FIELD.ciaddr),
    giaddr: readAddress(packet, FIELD.giaddr),
    chaddr: packet.readUIntBE(FIELD.chaddr, MAC_LENGTH),
    requestedAddress: readAddress(options.get(OPTION.requestedAddress), 0),
    serverId: readAddress(options.get(OPTION.serverId), 0),
    options,
  };
}

function requestType(code: number | undefined): RequestType | undefined {
  switch (code) {
    case REQUEST_TYPE.DISCOVER:
      return 'DISCOVER';
    case REQUEST_TYPE.REQUEST:
      return 'REQUEST';
    case REQUEST_TYPE.DECLINE:
      return 'DECLINE';
    case REQUEST_TYPE.RELEASE:
      return 'RELEASE';
    case REQUEST_TYPE.INFORM:
      return 'INFORM';
    default:
      return undefined;
  }
}

function readAddress(bytes: Buffer | undefined, offset: number): Ipv4 | undefined {
  const value = bytes?.readUInt32BE(offset);
  return value ? ipv4(value) : undefined;
}

/** Reads `options`, then `file`, then `sname`: the order in which parts join (RFC 3396 §5). */
function readOptions(packet: Buffer): OptionValues | undefined {
  const options = new Map<number, Buffer>();
  if (!readField(packet, FIELD.options, packet.length, options)) return undefined;

  const overload = options.get(OPTION.overload);
  if (!overload) return options;
  const fields = overload.length === 1 ? overload.readUInt8() : 0;
  const valid =
    fields >= OVERLOADS_FILE &&
    fields <= OVERLOADS_FILE + OVERLOADS_SNAME &&
    (!(fields & OVERLOADS_FILE) || readField(packet, FIELD.file, FIELD.cookie, options)) &&
    (!(fields & OVERLOADS_SNAME) || readField(packet, FIELD.sname, FIELD.file, options));
  return valid ? options : undefined;
}

/** Fails if an option runs past `end`. A missing End option is forgiven, as other servers do. */
function readField(packet: Buffer, start: number, end: number, into: Map<number, Buffer>): boolean {
  let at = start;
  while (at < end) {
    const code = packet[at++] ?? OPTION.end;
    if (code === OPTION.end) break;
    if (code === OPTION.pad) continue;
    const length = packet[at++] ?? 0;
    if (at + length > end) return false;
    const value = packet.subarray(at, (at += length));
    const earlier = into.get(code);
    into.set(code, earlier ? Buffer.concat([earlier, value]) : value);
  }
  return true;
}
