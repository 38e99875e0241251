// Over TCP each message comes after its length (RFC 1035 §4.2.2).
import type { Readable } from 'node:stream';

const LENGTH_BYTES = 2;

/** Joins the length and the message, so that they share a segment (RFC 7766 §8). */
export function frame(message: Buffer): Buffer {
  const framed = Buffer.allocUnsafe(LENGTH_BYTES + message.length);
  message.copy(framed, framed.writeUInt16BE(message.length));
  return framed;
}

/** Takes messages from a stream only when asked, so that a sender who is ahead has to wait. */
export class FrameReader {
  readonly #stream: Readable;
  readonly #longest: number;
  #length: number | undefined;

  constructor(stream: Readable, longest: number) {
    this.#stream = stream;
    this.#longest = longest;
  }

  /** Undefined until all of the next has come. After `malformed`, the stream is of no more use. */
  next(): Buffer | 'malformed' | undefined {
    this.#length ??= this.#read(LENGTH_BYTES)?.readUInt16BE();
    if (this.#length === undefined) return undefined;
    if (this.#length === 0 || this.#length > this.#longest) return 'malformed';
    const message = this.#read(this.#length);
    if (message) this.#length = undefined;
    return message;
  }

  /** A stream that has ended hands over what it has, however little. */
  #read(bytes: number): Buffer | undefined {
    const read: Buffer | null = this.#stream.read(bytes);
    return read?.length === bytes ? read : undefined;
  }
}
