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

/** The string values of a JSON object; undefined if the text is anything else. */
export function readJsonMap(text = '{}'): Map<string, string> | undefined {
  try {
    const value: unknown = JSON.parse(text);
    if (typeof value !== 'object' || value === null || Array.isArray(value)) return undefined;
    return new Map(Object.entries(value).filter(([, item]) => typeof item === 'string'));
  } catch {
    return undefined;
  }
}
