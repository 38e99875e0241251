/** A fault that the user can fix. Its message is all that they need, so no stack is shown. */
export class InputError extends Error {
  override readonly name = 'InputError';
}

/** The first line of an error's message. */
export function messageOf(error: unknown): string {
  // A refused connection to a name with several addresses has no message of its own.
  if (error instanceof AggregateError && !error.message) return messageOf(error.errors[0]);
  const message = error instanceof Error ? error.message : String(error);
  return message.split('\n', 1)[0] ?? '';
}
