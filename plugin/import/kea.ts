// Kea's reservations. Its files are JSON with comments, spare commas and includes, which may stand
// anywhere. A reservation is known by its identifier, so it is found in any scope and any fragment.
import { InputError } from '../../shared/errors.ts';
import { notRead, whyUnidentified, type Entry } from './entry.ts';
import type { Source, Token } from './source.ts';

/**
 * A comment, an include, a string, a bare value, or any other character. A longer string would
 * overflow the stack.
 */
const TOKEN =
  /(?:#|\/\/).*|\/\*[^]*?(?:\*\/|$)|<\?\s*include\s*"[^"\n]*"\s*\?>|"(?:[^"\\\n]|\\.){0,65536}"|[\w.+-]+|\S/g;
const COMMENT = /^(?:#|\/[/*])/;
const OTHER_IDENTIFIERS = ['client-id', 'duid', 'circuit-id', 'flex-id'];

/** An object or a list that is not yet closed. */
interface Scope {
  opener: Token;
  /** Kea does not read what is under `user-context`. */
  ignored: boolean;
  strings: Map<string, string>;
  /** The values of `ip-addresses`. That list's scope shares this array with its enclosing object. */
  addresses6: string[];
  isAddressList: boolean;
  /** The field whose value comes next. */
  key?: string;
}

export function looksLikeKea(source: Source): boolean {
  const start: string[] = [];
  for (const { text } of source.tokens(TOKEN)) {
    if (!COMMENT.test(text) && start.push(text) === 2) break;
  }
  return /^(?:\{["<}]|\[[{<]|<\?|"[\w-]+":)/.test(start.join(''));
}

export function readKea(source: Source): Entry[] {
  const entries: Entry[] = [];
  const open: Scope[] = [];
  let lastString = '';
  for (const token of tokensOf(source, entries)) {
    const { text, place } = token;
    const scope = open.at(-1);
    const key = scope?.key;
    if (scope) scope.key = text === ':' ? lastString : undefined;
    if (text === '{' || text === '[') {
      const ignored = scope?.ignored === true || key === 'user-context';
      const isAddressList = key === 'ip-addresses';
      const addresses6 = isAddressList && scope ? scope.addresses6 : [];
      open.push({ opener: token, ignored, strings: new Map(), addresses6, isAddressList });
      if (key?.startsWith('hosts-database')) {
        entries.push(notRead(place, key, 'export its reservations as CSV, and import that'));
      }
    } else if (text === '}' || text === ']') {
      if (scope?.opener.text !== (text === '}' ? '{' : '[')) {
        throw new InputError(`${place}: this ${text} closes nothing`);
      }
      open.pop();
      if (!scope.ignored) entries.push(...reservationOf(scope));
    } else if (text.startsWith('"')) {
      lastString = stringOf(token);
      if (key) scope?.strings.set(key, lastString);
      else if (scope?.isAddressList) scope.addresses6.push(lastString);
    } else if (!/^(?:[,:]|true|false|null|-?[\d.][\d.eE+-]*)$/.test(text)) {
      throw new InputError(`${place}: ${text.slice(0, 40)} is not JSON`);
    }
  }
  const { opener } = open.at(-1) ?? {};
  if (opener) throw new InputError(`${opener.place}: this ${opener.text} is never closed`);
  return entries;
}

function* tokensOf(source: Source, entries: Entry[]): Generator<Token> {
  for (const token of source.tokens(TOKEN)) {
    const path = /^<\?[^"]*"(.*)"/.exec(token.text)?.[1];
    if (path === undefined) {
      if (!COMMENT.test(token.text)) yield token;
      continue;
    }
    for (const file of source.include({ ...token, text: path }, entries)) {
      yield* tokensOf(file, entries);
    }
  }
}

function stringOf({ text, place }: Token): string {
  try {
    return String(JSON.parse(text));
  } catch {
    throw new InputError(`${place}: this string is not closed, has a bad escape, or is over 64 kB`);
  }
}

function reservationOf({ opener, strings, addresses6 }: Scope): Entry[] {
  const [mac, address] = [strings.get('hw-address'), strings.get('ip-address')];
  if (!mac && !OTHER_IDENTIFIERS.some((name) => strings.has(name))) return [];
  // Kea reads digits with nothing between as one number, which may start with 0x.
  const digits = /^(?:0x)?([0-9a-f]{11,12})$/i.exec(mac ?? '')?.[1]?.padStart(12, '0');
  const addresses = [address || [], addresses6].flat().map((text) => text.trim());
  return [
    {
      place: opener.place,
      macs: mac ? [digits ?? mac] : [],
      addresses,
      name: strings.get('hostname'),
      obstacle: mac ? undefined : whyUnidentified({ addresses }),
    },
  ];
}
