// Finds the line on which a field stands. js-yaml, which reads the file, keeps no positions.
import { isMap, isNode, isScalar, LineCounter, parseAllDocuments } from 'yaml';
import type { Path } from './document.ts';

/** The line of the last key on `path` that the text has. The path starts with a document's index. */
export function lineOfField(text: string, [index, ...path]: Path): number | undefined {
  const lineCounter = new LineCounter();
  // The check for unique keys takes time by the square of a ledger's size.
  const document = parseAllDocuments(text, { lineCounter, uniqueKeys: false })[Number(index)];
  const keys = path.map((step, depth) => {
    const parent = document?.getIn(path.slice(0, depth), true);
    if (!isMap(parent)) return undefined;
    return parent.items.find(({ key }) => isScalar(key) && String(key.value) === step)?.key;
  });
  const offset = keys.findLast(isNode)?.range?.[0];
  return offset === undefined ? undefined : lineCounter.linePos(offset).line;
}
