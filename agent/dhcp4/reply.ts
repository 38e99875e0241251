// Writes replies as RFC 2131 table 3 lays them out. A reply is one of the pool's ready-made
// openings, with this client's fields filled in and the remaining options appended.
import { Buffer } from 'node:buffer';
import type { Ipv4 } from '../../shared/address.ts';
import type { Boot } from '../../shared/checks/settings.ts';
import { chooseBoot, type BootChoice } from './boot.ts';
import { copyBytes, writeUint32 } from './bytes.ts';
import { encodeOption, joinOptions, type EncodedOption, type PoolOptions } from './options.ts';
import { BROADCAST_FLAG, FIELD, MAC_LENGTH, OPTION, type ReplyType } from './protocol.ts';
import { echo, echoLength, valueOf } from './received-options.ts';
import type { Request } from './request.ts';

export interface Grant {
  readonly address: Ipv4;
  readonly hostname: string | undefined;
}

/** What the pool says to every guest. */
export interface ReplyTemplate {
  readonly options: PoolOptions;
  readonly boot: Boot | undefined;
}

export interface EncodedReply {
  readonly packet: Buffer;
  /** Codes of the options that did not fit. */
  readonly omitted: readonly number[];
}

/** The bytes that a reply still has for options, and the options that found none. */
interface Room {
  bytes: number;
  omitted: number[];
}

/** Relays and BOOTP-era clients drop anything shorter (RFC 1542 §2.1). */
const SHORTEST_REPLY = 300;
/** What every client takes (RFC 2131 §2), and the most that it gets unless option 57 says more. */
const SAFE_DATAGRAM = 576;
const LONGEST_DATAGRAM = 1500;
const IP_AND_UDP_HEADERS = 28;
const END_OPTION_LENGTH = 1;
/** The `file` field ends in a NUL. */
const LONGEST_HEADER_FILE = FIELD.cookie - FIELD.file - 1;

const HTTP_CLIENT = encodeOption(OPTION.vendorClass, Buffer.from('HTTPClient'));
const NOTHING = new Uint8Array();

/** Options get room in order of importance. One that does not fit is left out whole. */
export function encodeReply(
  request: Request,
  type: ReplyType,
  grant: Grant,
  template: ReplyTemplate,
  linkMtu: number,
): EncodedReply {
  const { options } = request;
  const kind = request.type === 'INFORM' ? 'INFORM' : type;
  const opening = openingOf(template.options, kind);
  const boot = template.boot && kind !== 'NAK' ? chooseBoot(template.boot, options) : undefined;

  const longest = longestReply(request, linkMtu);
  const room: Room = { bytes: longest - opening.length - END_OPTION_LENGTH, omitted: [] };
  const echoesId = take(room, OPTION.clientId, echoLength(options, OPTION.clientId));
  const echoesRelay = take(
    room,
    OPTION.relayInformation,
    echoLength(options, OPTION.relayInformation),
  );
  const extra =
    kind === 'NAK' ? NOTHING : chooseExtra(request, grant, boot, template.options, room);

  const packet = Buffer.allocUnsafe(Math.max(SHORTEST_REPLY, longest - room.bytes));
  packet.set(opening);
  fillHeader(packet, request, type);
  if (kind === 'OFFER' || kind === 'ACK') writeUint32(packet, FIELD.yiaddr, grant.address);
  if (boot) fillBoot(packet, boot);

  let at = opening.length;
  if (echoesId) at = echo(options, OPTION.clientId, packet, at); // RFC 6842
  at = copyBytes(extra, 0, extra.length, packet, at);
  if (echoesRelay) at = echo(options, OPTION.relayInformation, packet, at); // Last: RFC 3046 §2.2
  packet[at++] = OPTION.end;
  while (at < SHORTEST_REPLY) packet[at++] = OPTION.pad;
  return { packet, omitted: room.omitted };
}

/** The usual kinds are spelt out, since V8 is slow to find a property whose name varies. */
function openingOf({ openings }: PoolOptions, kind: keyof PoolOptions['openings']): Uint8Array {
  if (kind === 'OFFER') return openings.OFFER;
  return kind === 'ACK' ? openings.ACK : openings[kind];
}

function longestReply({ maxSize = SAFE_DATAGRAM }: Request, linkMtu: number): number {
  // Clients read replies from raw sockets, which do not reassemble fragments.
  const unfragmented = Math.min(maxSize, linkMtu, LONGEST_DATAGRAM);
  return Math.max(unfragmented, SAFE_DATAGRAM) - IP_AND_UDP_HEADERS;
}

function take(room: Room, code: number, length: number): boolean {
  const fits = length <= room.bytes;
  if (fits) room.bytes -= length;
  else room.omitted.push(code);
  return fits;
}

/** The options after the essential ones, joined. */
function chooseExtra(
  { options }: Request,
  { hostname }: Grant,
  boot: BootChoice | undefined,
  pool: PoolOptions,
  room: Room,
): Uint8Array {
  const onRequest = pool.microsoftRoutes;
  const asksForMore = onRequest && valueOf(options, OPTION.parameterList)?.includes(onRequest.code);
  // The usual case, in which every client gets the same bytes.
  if (!boot && !hostname && !asksForMore && pool.joinedExtra.length <= room.bytes) {
    room.bytes -= pool.joinedExtra.length;
    return pool.joinedExtra;
  }

  const wanted = [...pool.extra];
  if (hostname) wanted.unshift(encodeOption(OPTION.hostname, Buffer.from(hostname)));
  if (asksForMore) wanted.push(onRequest);
  // Clients list what they want by preference (RFC 2132 §9.8).
  const asked = [...(valueOf(options, OPTION.parameterList) ?? [])];
  const rank = ({ code }: EncodedOption) =>
    asked.includes(code) ? asked.indexOf(code) : asked.length;
  const ranked = [...(boot ? bootOptions(boot) : []), ...wanted.sort((a, b) => rank(a) - rank(b))];
  return joinOptions(ranked.filter(({ code, bytes }) => take(room, code, bytes.length)));
}

function bootOptions({ file, http }: BootChoice): EncodedOption[] {
  // Never `PXEClient`, which would send the firmware to a boot server on port 4011.
  const options = http ? [HTTP_CLIENT] : [];
  if (file.length > LONGEST_HEADER_FILE)
    options.push(encodeOption(OPTION.bootFile, Buffer.from(file)));
  return options;
}

function fillHeader(packet: Buffer, request: Request, type: ReplyType): void {
  // A refused client may have a wrong address, so its relay must broadcast (RFC 2131 §4.3.2).
  const broadcast = request.broadcast || (type === 'NAK' && request.giaddr !== undefined);
  if (broadcast) packet[FIELD.flags] = BROADCAST_FLAG;
  if (type === 'ACK') writeUint32(packet, FIELD.ciaddr, request.ciaddr ?? 0);
  const asked = request.options.packet;
  copyBytes(asked, FIELD.xid, FIELD.secs, packet, FIELD.xid);
  copyBytes(asked, FIELD.giaddr, FIELD.chaddr + MAC_LENGTH, packet, FIELD.giaddr);
}

function fillBoot(packet: Buffer, { file, nextServer }: BootChoice): void {
  writeUint32(packet, FIELD.siaddr, nextServer ?? 0);
  if (file.length <= LONGEST_HEADER_FILE) packet.write(file, FIELD.file, 'latin1');
}
