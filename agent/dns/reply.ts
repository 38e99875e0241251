// Puts a reply together from the query's own question, which keeps its case, and encoded records.
import {
  EDNS_BYTES,
  EDNS_VERSION,
  FIELD,
  FLAG,
  HEADER_BYTES,
  POINTER,
  TYPE,
  type Rcode,
} from './protocol.ts';
import { DNSSEC_OK, type Query } from './query.ts';
import { DATA_OFFSET, type Encoded } from './records.ts';

export interface Content {
  rcode: Rcode;
  /** The record that was asked for. */
  answer?: Encoded | undefined;
  /** With an NS record for an answer, the address of the server that it names. */
  glue?: Encoded | undefined;
  /** With no answer, the SOA record, and where its zone starts in the query's name. */
  authority?: { soa: Encoded; apex: number } | undefined;
}

const ECHOED_FLAGS = FLAG.opcode | FLAG.recursionDesired | FLAG.checkingDisabled;
const POINTER_BYTES = 2;
const OPT_BYTES = 11;

const sizeOf = (record: Encoded | undefined) => (record ? POINTER_BYTES + record.length : 0);

/** A reply that would be longer than `mostBytes` has no records, and tells the client to use TCP. */
export function writeReply(
  query: Query,
  content: Content,
  flags: number,
  mostBytes: number,
): Buffer {
  const { message, questionEnd, edns } = query;
  const { rcode, answer, glue, authority } = content;
  const records = sizeOf(answer) + sizeOf(authority?.soa) + sizeOf(glue);
  const size = questionEnd + records + (edns ? OPT_BYTES : 0);
  if (size > mostBytes) {
    return glue
      ? writeReply(query, { rcode, answer }, flags, mostBytes)
      : writeReply(query, { rcode }, flags | FLAG.truncated, Infinity);
  }

  const reply = Buffer.allocUnsafe(size);
  message.copy(reply, 0, 0, questionEnd);
  const allFlags = FLAG.response | (query.flags & ECHOED_FLAGS) | flags | (rcode & FLAG.rcode);
  reply.writeUInt16BE(allFlags, FIELD.flags);
  reply.writeUInt16BE(questionEnd > HEADER_BYTES ? 1 : 0, FIELD.questions);
  reply.writeUInt16BE(answer ? 1 : 0, FIELD.answers);
  reply.writeUInt16BE(authority ? 1 : 0, FIELD.authorities);
  reply.writeUInt16BE((glue ? 1 : 0) + (edns ? 1 : 0), FIELD.additionals);

  let at = questionEnd;
  if (answer) at = writeRecord(reply, at, HEADER_BYTES, answer);
  if (authority) at = writeRecord(reply, at, HEADER_BYTES + authority.apex, authority.soa);
  if (glue) at = writeRecord(reply, at, questionEnd + POINTER_BYTES + DATA_OFFSET, glue);
  if (edns) writeOpt(reply, at, rcode, query.dnssecOk);
  return reply;
}

/** `owner` is where the reply already has the record's name. Returns where the record ends. */
function writeRecord(reply: Buffer, start: number, owner: number, record: Encoded): number {
  const at = reply.writeUInt16BE((POINTER << 8) | owner, start);
  return at + record.copy(reply, at);
}

/**
 * An OPT record belongs to the root, and ours has no options (RFC 6891 §6.1.3). The DO bit is echoed
 * (RFC 3225 §3), although nothing here is signed.
 */
function writeOpt(reply: Buffer, at: number, rcode: Rcode, dnssecOk: boolean): void {
  reply[at++] = 0;
  at = reply.writeUInt16BE(TYPE.OPT, at);
  at = reply.writeUInt16BE(EDNS_BYTES, at);
  reply[at++] = rcode >> 4;
  reply[at++] = EDNS_VERSION;
  at = reply.writeUInt16BE(dnssecOk ? DNSSEC_OK : 0, at);
  reply.writeUInt16BE(0, at);
}
