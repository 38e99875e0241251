// Packets wait while JavaScript runs, so long work is done in turns.
import { setImmediate } from 'node:timers/promises';
import { MapText } from './map-text.ts';

/** Node reads up to 32 packets from a socket in each turn of its loop. */
const TURNS_FOR_A_BACKLOG = 8;

/** Lets waiting packets in. If there are none, it takes next to no time. */
export async function letPacketsIn(): Promise<void> {
  for (let turn = 0; turn < TURNS_FOR_A_BACKLOG; turn++) await setImmediate();
}

const PIECE_CHARACTERS = 64 * 1024;

/** What `JSON.stringify` makes of plain data, in pieces that each take a millisecond or two. */
export function* jsonInPieces(value: object): Generator<string> {
  let piece = '';
  function* write(map: object): Generator<string> {
    let separator = '';
    piece += '{';
    for (const key of Object.keys(map)) {
      const field: unknown = Reflect.get(map, key);
      if (field === undefined) continue;
      piece += `${separator}${JSON.stringify(key)}:`;
      separator = ',';
      if (field instanceof MapText) yield* copy(field);
      else if (typeof field === 'object' && field && !Array.isArray(field)) yield* write(field);
      else piece += JSON.stringify(field);
      yield* whenFull();
    }
    piece += '}';
  }
  function* copy({ pieces }: MapText): Generator<string> {
    let separator = '{';
    for (const entries of pieces) {
      piece += separator + entries;
      separator = ',';
      yield* whenFull();
    }
    piece += '}';
  }
  function* whenFull(): Generator<string> {
    if (piece.length < PIECE_CHARACTERS) return;
    yield piece;
    piece = '';
  }
  yield* write(value);
  yield piece;
}
