type Value = string | number | readonly string[];

/**
 * A command line as a template, with no shell. Only the template's own white space separates
 * arguments: a string stays whole whatever it holds, and an array gives one argument per item.
 */
export function argv(template: TemplateStringsArray, ...values: Value[]): string[] {
  const SEPARATOR = '\0';
  const text = template.map((literal, index) => {
    const value = values[index] ?? '';
    const inserted = typeof value === 'object' ? value.join(SEPARATOR) : String(value);
    return literal.replace(/\s+/g, SEPARATOR) + inserted;
  });
  return text.join('').split(SEPARATOR).filter(Boolean);
}

/** The same command as a line of a shell script. */
export function shellLine(command: readonly string[]): string {
  return command.map((word) => `'${word.replaceAll("'", `'\\''`)}'`).join(' ');
}
