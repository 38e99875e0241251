// YAML and JSON as people save them.
//
// This uses js-yaml because the `yaml` package needs five times as long, and 40 MB more, for a
// ledger of 16,000 entries.
import { CORE_SCHEMA, loadAll, YAMLException } from 'js-yaml';
import { InputError } from '../../shared/errors.ts';
import { quote } from '../../shared/text.ts';

export type Path = readonly PropertyKey[];

/** One value for each document in the text. */
export function parseDocuments(text: string): unknown[] {
  try {
    return [JSON.parse(text)];
  } catch {
    return parseYaml(text);
  }
}

function parseYaml(text: string): unknown[] {
  try {
    // The core schema leaves timestamps as text, which is how the API has them.
    return loadAll(text, null, { schema: CORE_SCHEMA });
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
