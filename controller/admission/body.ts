// Reads reviews within a budget of memory. Any pod can reach admission's port, and a few megabytes of
// `[[[[` or `{},{},` grow fifty times larger when they are parsed.
import type { IncomingMessage, ServerResponse } from 'node:http';

/** A request that is turned away unread. Its message is the answer. */
export class Refusal extends Error {
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

const LARGEST_BODY = 4 * 2 ** 20;
/** A ledger of 20,000 makes 120,000 in an update: its entries and their `managedFields`, twice. */
const MOST_PARTS = 200_000;
/** More than a ledger that etcd can store. */
const WIDEST = 50_000;
const DEEPEST = 100;
const BYTES_PER_PART = 64;
/** For all the requests that are being read or checked. */
const BUDGET_BYTES = 32 * 2 ** 20;

export class BodyReader {
  #spent = 0;

  /** Rejects as soon as a limit is passed. The rest of the body is discarded as it arrives. */
  async read(request: IncomingMessage, response: ServerResponse): Promise<string> {
    let spent = 0;
    response.on('close', () => (this.#spent -= spent));
    const spend = (bytes: number) => {
      if (this.#spent + bytes > BUDGET_BYTES) throw new Refusal(503, 'too many reviews at once');
      this.#spent += bytes;
      spent += bytes;
    };
    const checkSize = (bytes: number) => {
      if (bytes > LARGEST_BODY) throw tooLarge('is over 4 MB');
    };

    const chunks: Buffer[] = [];
    try {
      checkSize(Number(request.headers['content-length']));
      for await (const chunk of request.iterator({ destroyOnReturn: false })) {
        checkSize(spent + chunk.length);
        spend(chunk.length);
        chunks.push(chunk);
      }
    } finally {
      request.resume();
    }
    const body = Buffer.concat(chunks).toString();
    spend(countParts(body) * BYTES_PER_PART);
    return body;
  }
}

/** How many objects, arrays and fields a JSON text has. */
function countParts(json: string): number {
  /** For each object or array that is open, its fields so far. */
  const open: number[] = [];
  let [parts, inString] = [0, false];
  for (let at = 0; at < json.length; at++) {
    const character = json[at];
    if (character === '\\') at++;
    else if (character === '"') inString = !inString;
    else if (inString) continue;
    else if (character === '}' || character === ']') open.pop();
    else if (character === '{' || character === '[' || character === ':') {
      const fields = character === ':' ? (open.pop() ?? 0) + 1 : 0;
      open.push(fields);
      if (open.length > DEEPEST) throw tooLarge(`is nested over ${DEEPEST} deep`);
      if (fields > WIDEST) throw tooLarge(`has an object of over ${WIDEST} fields`);
      if (++parts > MOST_PARTS) throw tooLarge(`has over ${MOST_PARTS} objects, arrays and fields`);
    }
  }
  return parts;
}

const tooLarge = (how: string) => new Refusal(413, `the body ${how}`);
