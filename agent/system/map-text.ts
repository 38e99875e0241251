/** A piece ends after each key that ends so. That makes about five of the addresses in a /24. */
const PIECE_END = /[05]0":"[^"]*",/g;

/**
 * A large map of strings, left as JSON text in pieces. Where a piece ends depends only on the keys,
 * so two versions of the map share each piece but those in which they differ.
 */
export class MapText {
  /** Each is `"key":"value",…`, and maps to itself so that the next version can share it. */
  readonly #pieces = new Map<string, string>();

  /** `entries` is what stands between the map's braces, with no escapes and no spaces. */
  constructor(entries: string, earlier?: MapText) {
    let start = 0;
    const cutAt = (end: number) => {
      const slice = entries.slice(start, end);
      // A slice would keep the whole text in memory, so a new piece is copied.
      const piece = (earlier && earlier.#pieces.get(slice)) ?? Buffer.from(slice).toString();
      this.#pieces.set(piece, piece);
      start = end + 1;
    };
    for (const { index, 0: found } of entries.matchAll(PIECE_END)) cutAt(index + found.length - 1);
    cutAt(entries.length);
  }

  get pieces(): Iterable<string> {
    return this.#pieces.keys();
  }

  /** The entries of every piece that `other` lacks. */
  parse(other?: MapText): Record<string, string> {
    const own = [...this.pieces].filter((piece) => !other || !other.#pieces.has(piece));
    return JSON.parse(`{${own.join(',')}}`);
  }
}
