// Reads a query in one pass. dns-packet is not used for it: that trusts the header's counts, and
// reads a label with a dot in it as two.
import {
  EDNS_BYTES,
  EDNS_VERSION,
  FIELD,
  FLAG,
  HEADER_BYTES,
  LONGEST_LABEL,
  LONGEST_NAME,
  PLAIN_UDP_BYTES,
  POINTER,
  RCODE,
  TYPE,
  type Rcode,
} from './protocol.ts';

export interface Query {
  readonly message: Buffer;
  readonly flags: number;
  /**
   * In lower case, without the last dot, and with `?` for each byte that no name of ours has. Each
   * label starts as far into it as it does into the question.
   */
  name: string;
  type: number;
  class: number;
  /** Where the question ends in the message. With none that can be read, where the header does. */
  questionEnd: number;
  /** The longest reply that the client takes over UDP. */
  udpBytes: number;
  edns: boolean;
  dnssecOk: boolean;
  /** The whole answer, if the query is one that we cannot take. */
  fault: Rcode | undefined;
}

/** Undefined for what deserves no answer, such as another server's response. */
export function readQuery(message: Buffer): Query | undefined {
  if (message.length < HEADER_BYTES) return undefined;
  const flags = message.readUInt16BE(FIELD.flags);
  if (flags & FLAG.response) return undefined;
  const query: Query = {
    message,
    flags,
    name: '',
    type: 0,
    class: 0,
    questionEnd: HEADER_BYTES,
    udpBytes: PLAIN_UDP_BYTES,
    edns: false,
    dnssecOk: false,
    fault: undefined,
  };
  const questions = message.readUInt16BE(FIELD.questions);
  const isRead =
    message.length <= EDNS_BYTES &&
    (questions === 0 || (questions === 1 && readQuestion(query))) &&
    readRecords(query);
  if (flags & FLAG.opcode) query.fault = RCODE.NOTIMP;
  else if (!isRead || questions === 0) query.fault = RCODE.FORMERR;
  return query;
}

/** The question comes first, so its name has nothing to point back to. */
function readQuestion(query: Query): boolean {
  const { message } = query;
  let at = HEADER_BYTES;
  const labels: string[] = [];
  for (let length = message[at++]; length !== 0; length = message[at++]) {
    if (length === undefined || length > LONGEST_LABEL) return false;
    labels.push(message.toString('latin1', at, (at += length)).replace(/[^\w-]/g, '?'));
  }
  const name = labels.join('.').toLowerCase();
  if (name.length > LONGEST_NAME || at + 4 > message.length) return false;
  query.name = name;
  query.type = message.readUInt16BE(at);
  query.class = message.readUInt16BE(at + 2);
  query.questionEnd = at + 4;
  return true;
}

/** Offsets from the end of a record's name. An OPT record has its own use for class and TTL. */
const RECORD = { udpBytes: 2, version: 5, flags: 6, dataLength: 8, data: 10 };
export const DNSSEC_OK = 0x8000;

/** Passes over all but the OPT record. Each takes bytes, so no count can make this run long. */
function readRecords(query: Query): boolean {
  const { message } = query;
  const additionals = message.readUInt16BE(FIELD.additionals);
  let left =
    message.readUInt16BE(FIELD.answers) + message.readUInt16BE(FIELD.authorities) + additionals;
  let start = query.questionEnd;
  for (; left > 0; left--) {
    const at = endOfName(message, start);
    if (at + RECORD.data > message.length) return false;
    const end = at + RECORD.data + message.readUInt16BE(at + RECORD.dataLength);
    if (end > message.length) return false;
    if (message.readUInt16BE(at) === TYPE.OPT) {
      const isInPlace = !query.edns && left <= additionals && at === start + 1;
      if (!readOpt(query, at, end) || !isInPlace) return false;
    }
    start = end;
  }
  return start === message.length;
}

/** Infinity if it has none. */
function endOfName(message: Buffer, at: number): number {
  for (let length = message[at]; length !== undefined; length = message[(at += length + 1)]) {
    if (length === 0) return at + 1;
    if (length > LONGEST_LABEL) return length >= POINTER ? at + 2 : Infinity;
  }
  return Infinity;
}

/** We know no option, and RFC 6891 §6.1.2 has unknown ones ignored. They only have to add up. */
function readOpt(query: Query, at: number, end: number): boolean {
  const { message } = query;
  query.edns = true;
  query.udpBytes = Math.max(message.readUInt16BE(at + RECORD.udpBytes), PLAIN_UDP_BYTES);
  query.dnssecOk = (message.readUInt16BE(at + RECORD.flags) & DNSSEC_OK) !== 0;
  if (message[at + RECORD.version] !== EDNS_VERSION) {
    query.fault = RCODE.BADVERS;
    return true;
  }
  let option = at + RECORD.data;
  while (option + 4 <= end) option += 4 + message.readUInt16BE(option + 2);
  return option === end;
}
