import { FIELD, OPTION } from './protocol.ts';

/** Bits of option 52 (RFC 2132 §9.3). */
const OVERLOADS_FILE = 1;
const OVERLOADS_SNAME = 2;

/**
 * The options of a received packet. The parts of a long one read as one value (RFC 3396).
 * It keeps only where each part starts, since most options are never looked at.
 */
export class ReceivedOptions {
  readonly #packet: Buffer;
  readonly #starts: number[] = [];

  private constructor(packet: Buffer) {
    this.#packet = packet;
  }

  /** Undefined if a length lies. Parts join in the order `options`, `file`, `sname` (§5). */
  static read(packet: Buffer): ReceivedOptions | undefined {
    const options = new ReceivedOptions(packet);
    if (!options.#scan(FIELD.options, packet.length)) return undefined;
    const fields = options.number(OPTION.overload, 1);
    const valid =
      fields === undefined ||
      (fields >= OVERLOADS_FILE &&
        fields <= OVERLOADS_FILE + OVERLOADS_SNAME &&
        (!(fields & OVERLOADS_FILE) || options.#scan(FIELD.file, FIELD.cookie)) &&
        (!(fields & OVERLOADS_SNAME) || options.#scan(FIELD.sname, FIELD.file)));
    return valid ? options : undefined;
  }

  codes(): number[] {
    return [...new Set(this.#starts.map((start) => this.#byte(start)))];
  }

  get(code: number): Buffer | undefined {
    let value: Buffer | undefined;
    for (const start of this.#starts) {
      if (this.#byte(start) !== code) continue;
      const part = this.#packet.subarray(start + 2, this.#endOf(start));
      value = value ? Buffer.concat([value, part]) : part;
    }
    return value;
  }

  /** The value as an unsigned integer, or NaN unless it has exactly `length` bytes. */
  number(code: number, length: number): number | undefined {
    let value: number | undefined;
    let read = 0;
    for (const start of this.#starts) {
      if (this.#byte(start) !== code) continue;
      value ??= 0;
      for (let at = start + 2, end = this.#endOf(start); at < end; at++, read++) {
        value = value * 256 + this.#byte(at);
      }
    }
    return value === undefined || read === length ? value : Number.NaN;
  }

  /** Fails if an option runs past `end`. A missing End option is forgiven. */
  #scan(start: number, end: number): boolean {
    let at = start;
    while (at < end && this.#byte(at) !== OPTION.end) {
      if (this.#byte(at) === OPTION.pad) {
        at++;
      } else {
        this.#starts.push(at);
        at = this.#endOf(at);
      }
    }
    return at <= end;
  }

  #endOf(start: number): number {
    return start + 2 + this.#byte(start + 1);
  }

  #byte(at: number): number {
    return this.#packet[at] ?? 0;
  }
}
