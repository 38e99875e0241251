// Writes replies as RFC 2131 table 3 lays them out.
import type { Ipv4 } from '../../shared/address.ts';
import type { Boot } from '../../shared/pool/settings.ts';
import { chooseBoot, type BootChoice } from './boot.ts';
import { encodeOption, type EncodedOption, type PoolOptions } from './options.ts';
import {
  BOOTREPLY,
  BROADCAST_FLAG,
  ETHERNET,
  FIELD,
  MAC_LENGTH,
  MAGIC_COOKIE,
  OPTION,
  REPLY_TYPE,
  type ReplyType,
} from './protocol.ts';
import type { Request } from './request.ts';

export interface Grant {
  readonly address: Ipv4;
  readonly hostname: string | undefined;
}

/** What the pool says to every guest. */
export interface Terms {
  readonly options: PoolOptions;
  readonly boot: Boot | undefined;
}

export interface EncodedReply {
  readonly packet: Buffer;
  /** Codes of the options that did not fit. */
  readonly omitted: readonly number[];
}

/** Relays and BOOTP-era clients drop anything shorter (RFC 1542 §2.1). */
const SHORTEST_REPLY = 300;
/** What every client takes (RFC 2131 §2), and the most that it gets unless option 57 says more. */
const SAFE_DATAGRAM = 576;
const LONGEST_DATAGRAM = 1500;
const IP_AND_UDP_HEADERS = 28;
/** The `file` field ends in a NUL. */
const LONGEST_HEADER_FILE = FIELD.cookie - FIELD.file - 1;

const MESSAGE_TYPE = {
  OFFER: encodeOption(OPTION.messageType, Buffer.of(REPLY_TYPE.OFFER)),
  ACK: encodeOption(OPTION.messageType, Buffer.of(REPLY_TYPE.ACK)),
  NAK: encodeOption(OPTION.messageType, Buffer.of(REPLY_TYPE.NAK)),
};
const NAK_MESSAGE = encodeOption(OPTION.message, Buffer.from('address not leased to this MAC'));
const HTTP_CLIENT = encodeOption(OPTION.vendorClass, Buffer.from('HTTPClient'));

/** Options are added in order of importance. One that does not fit is left out whole. */
export function encodeReply(
  request: Request,
  type: ReplyType,
  grant: Grant,
  terms: Terms,
  linkMtu: number,
): EncodedReply {
  const refusing = type === 'NAK';
  const leasing = !refusing && request.type !== 'INFORM';
  const boot = terms.boot && !refusing ? chooseBoot(terms.boot, request.options) : undefined;
  const { serverId, times, essential } = terms.options;

  const options = new OptionList(longestReply(request, linkMtu) - FIELD.options);
  options.add(MESSAGE_TYPE[type]);
  options.add(serverId);
  if (leasing) for (const option of times) options.add(option);
  if (!refusing) for (const option of essential) options.add(option);
  options.add(echo(request, OPTION.clientId)); // RFC 6842
  options.addLast(echo(request, OPTION.relayInformation)); // RFC 3046 §2.2
  if (boot) addBoot(options, boot);
  if (refusing) options.add(NAK_MESSAGE);
  else addExtras(options, request, grant, terms.options);

  const packet = Buffer.allocUnsafe(Math.max(SHORTEST_REPLY, FIELD.options + options.length));
  writeHeader(packet.fill(0), request, type);
  if (leasing) packet.writeUInt32BE(grant.address, FIELD.yiaddr);
  if (boot) {
    packet.writeUInt32BE(boot.nextServer ?? 0, FIELD.siaddr);
    if (boot.file.length <= LONGEST_HEADER_FILE) packet.write(boot.file, FIELD.file, 'latin1');
  }
  options.writeTo(packet, FIELD.options);
  return { packet, omitted: options.omitted };
}

function longestReply({ maxSize = SAFE_DATAGRAM }: Request, linkMtu: number): number {
  // Clients read replies from raw sockets, which do not reassemble fragments.
  const unfragmented = Math.min(maxSize, linkMtu, LONGEST_DATAGRAM);
  return Math.max(unfragmented, SAFE_DATAGRAM) - IP_AND_UDP_HEADERS;
}

function echo({ options }: Request, code: number): EncodedOption | undefined {
  const value = options.get(code);
  return value?.length ? encodeOption(code, value) : undefined;
}

function addBoot(options: OptionList, { file, http }: BootChoice): void {
  // Never `PXEClient`, which would send the firmware to a boot server on port 4011.
  if (http) options.add(HTTP_CLIENT);
  if (file.length > LONGEST_HEADER_FILE) {
    options.add(encodeOption(OPTION.bootFile, Buffer.from(file)));
  }
}

/** What the client asked for, in its order (RFC 2132 §9.8), then the rest. */
function addExtras(options: OptionList, request: Request, grant: Grant, pool: PoolOptions): void {
  const hostname = grant.hostname
    ? encodeOption(OPTION.hostname, Buffer.from(grant.hostname))
    : undefined;
  for (const code of request.options.get(OPTION.parameterList) ?? []) {
    options.add(code === OPTION.hostname ? hostname : pool.byCode[code]);
  }
  options.add(hostname);
  for (const option of pool.extra) options.add(option);
}

function writeHeader(packet: Buffer, request: Request, type: ReplyType): void {
  // A refused client may have a wrong address, so its relay must broadcast (RFC 2131 §4.3.2).
  const broadcast = request.broadcast || (type === 'NAK' && request.giaddr !== undefined);
  packet[FIELD.op] = BOOTREPLY;
  packet[FIELD.htype] = ETHERNET;
  packet[FIELD.hlen] = MAC_LENGTH;
  packet.writeUInt32BE(request.xid, FIELD.xid);
  if (broadcast) packet.writeUInt16BE(BROADCAST_FLAG, FIELD.flags);
  if (type === 'ACK') packet.writeUInt32BE(request.ciaddr ?? 0, FIELD.ciaddr);
  packet.writeUInt32BE(request.giaddr ?? 0, FIELD.giaddr);
  packet.writeUIntBE(request.chaddr, FIELD.chaddr, MAC_LENGTH);
  packet.writeUInt32BE(MAGIC_COOKIE, FIELD.cookie);
}

/** The options of one reply: each at most once, and no more than there is room for. */
class OptionList {
  readonly omitted: number[] = [];
  /** In bytes, with the End option. */
  length = 1;
  readonly #room: number;
  readonly #options: EncodedOption[] = [];
  #last: EncodedOption | undefined;

  constructor(room: number) {
    this.#room = room;
  }

  add(option: EncodedOption | undefined): void {
    if (option && !this.#options.includes(option) && this.#reserve(option)) {
      this.#options.push(option);
    }
  }

  /** Takes its room now, and its place after all the others. */
  addLast(option: EncodedOption | undefined): void {
    if (option && this.#reserve(option)) this.#last = option;
  }

  writeTo(packet: Buffer, start: number): void {
    let at = start;
    for (const { bytes } of this.#last ? [...this.#options, this.#last] : this.#options) {
      packet.set(bytes, at);
      at += bytes.length;
    }
    packet[at] = OPTION.end;
  }

  #reserve({ code, bytes }: EncodedOption): boolean {
    const fits = this.length + bytes.length <= this.#room;
    if (fits) this.length += bytes.length;
    else if (!this.omitted.includes(code)) this.omitted.push(code);
    return fits;
  }
}
