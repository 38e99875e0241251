// Users' text: read from annotations, and shown in messages.

/** Shows a value that may be anything, on one short line. */
export function quote(text: string): string {
  return JSON.stringify(text.length > 80 ? `${text.slice(0, 80)}…` : text);
}

/** The first few names, for a message. */
export function someOf(names: string[], most = 3): string {
  const shown = names.toSorted().slice(0, most).join(', ');
  return names.length > most ? `${shown} and ${names.length - most} more` : shown;
}

/** Sorts by code unit, which is the same in every locale. */
export const compareText = (a = '', b = ''): number => Number(a > b) - Number(a < b);

export function isMap(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** The fields of a parsed JSON object; undefined if the value is anything else. */
export function fieldsOf(value: unknown): Map<string, unknown> | undefined {
  return isMap(value) ? new Map(Object.entries(value)) : undefined;
}

export function readJsonObject(text = '{}'): Map<string, unknown> | undefined {
  try {
    return fieldsOf(JSON.parse(text));
  } catch {
    return undefined;
  }
}

/** The string values of a JSON object; undefined if the text is anything else. */
export function readJsonMap(text?: string): Map<string, string> | undefined {
  const fields = readJsonObject(text);
  return (
    fields &&
    new Map([...fields].filter((field): field is [string, string] => typeof field[1] === 'string'))
  );
}
