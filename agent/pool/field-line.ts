// Finds the line on which a field stands. js-yaml keeps no positions, so they are noted as it parses.
import { loadAll, YAMLException } from 'js-yaml';
import { isObject, valueAt, type Path } from './document.ts';

/** The line of the last key on `path` that the text has. The path starts with a document's index. */
export function lineOfField(text: string, path: Path): number | undefined {
  try {
    return linesAlong(text, path).findLast((line) => line !== undefined);
  } catch (error) {
    // JSON may be nested deeper than js-yaml allows.
    if (error instanceof YAMLException) return undefined;
    throw error;
  }
}

function linesAlong(text: string, path: Path): (number | undefined)[] {
  const keyLines = new WeakMap<object, Map<string, number>>();
  /** The keys seen so far in each node that is being parsed, outermost first. */
  const open: Map<string, number>[] = [];
  const colon = /[ \t]*:/y;
  const documents = loadAll(text, null, {
    // JSON allows a key to be repeated.
    json: true,
    listener(event, { result, input, position, line }) {
      if (event === 'open') return void open.push(new Map());
      const keys = open.pop();
      if (isObject(result) && keys?.size) keyLines.set(result, keys);
      colon.lastIndex = position;
      if (colon.test(input)) open.at(-1)?.set(String(result), line + 1);
    },
  });
  return path.map((key, depth) => {
    const parent = valueAt(documents, path.slice(0, depth));
    return isObject(parent) ? keyLines.get(parent)?.get(String(key)) : undefined;
  });
}
