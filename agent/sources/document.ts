// YAML and JSON as people save them, and the line on which a field stands.
//
// This uses js-yaml because the `yaml` package needs five times as long, and 40 MB more, for a
// ledger of 16,000 entries.
import { CORE_SCHEMA, loadAll, YAMLException, type LoadOptions } from 'js-yaml';
import { InputError } from '../../shared/errors.ts';
import { quote } from '../../shared/pool/addressing.ts';

export type Path = readonly PropertyKey[];

/** Windows PowerShell's `>` writes UTF-16. The decoder drops a byte-order mark. */
export function decodeText(bytes: Buffer): string {
  const mark = bytes.toString('hex', 0, 2);
  if (mark === 'feff' && bytes.length % 2 === 0) return decodeText(Buffer.from(bytes).swap16());
  return new TextDecoder(mark === 'fffe' ? 'utf-16le' : 'utf-8').decode(bytes);
}

/** One value for each document in the text. */
export function parseDocuments(text: string): unknown[] {
  try {
    return [JSON.parse(text)];
  } catch {
    return parseYaml(text);
  }
}

function parseYaml(text: string, listener?: LoadOptions['listener']): unknown[] {
  try {
    // The core schema leaves timestamps as text, which is how the API has them.
    return loadAll(text, null, { schema: CORE_SCHEMA, listener });
  } catch (error) {
    if (!(error instanceof YAMLException)) throw error;
    throw new InputError(`${error.mark ? `line ${error.mark.line + 1}: ` : ''}${error.reason}`);
  }
}

export function isObject(value: unknown): value is Record<PropertyKey, unknown> {
  return typeof value === 'object' && value !== null;
}

export function valueAt(root: unknown, path: Path): unknown {
  return path.reduce((value, key) => (isObject(value) ? value[key] : undefined), root);
}

/** Such as `spec.ipv4Config.routes[0].gateway`. */
export function formatPath(path: Path): string {
  const step = (key: PropertyKey) => {
    if (typeof key === 'number') return `[${key}]`;
    return /^\w+$/.test(String(key)) ? `.${String(key)}` : `[${quote(String(key))}]`;
  };
  return path.map(step).join('').replace(/^\./, '');
}

/** The line of the last key on `path` that the text has. The path starts with a document's index. */
export function lineOf(text: string, path: Path): number | undefined {
  type Node = { value: unknown; line: number; children: Node[] };
  const nodes = new Map<unknown, Node>();
  const open: Node[] = [];
  let value: unknown;
  try {
    value = parseYaml(text, (event, { line, result }) => {
      if (event === 'open') return void open.push({ value: undefined, line, children: [] });
      const node = open.pop();
      if (!node) return;
      node.value = result;
      open.at(-1)?.children.push(node);
      // The parser may close a collection twice; the inner node is the one with its keys.
      if (isObject(result) && !nodes.has(result)) nodes.set(result, node);
    });
  } catch {
    return undefined;
  }

  let found: Node | undefined;
  for (const key of path) {
    const children = nodes.get(value)?.children ?? [];
    const child = Array.isArray(value)
      ? undefined
      : children.find((node) => String(node.value) === key);
    found = child ?? found;
    value = valueAt(value, [key]);
  }
  return found && found.line + 1;
}
