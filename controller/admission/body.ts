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
/** An update of the largest pool has about 40,000, nearly all in `managedFields`. */
const MOST_CONTAINERS = 200_000;
const DEEPEST = 100;
const BYTES_PER_CONTAINER = 64;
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
      if (bytes > LARGEST_BODY) throw new Refusal(413, 'the body is over 4 MB');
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
    spend(countContainers(body) * BYTES_PER_CONTAINER);
    return body;
  }
}

/** How many objects and arrays a JSON text has. */
function countContainers(json: string): number {
  let [count, depth, inString] = [0, 0, false];
  for (let at = 0; at < json.length; at++) {
    const character = json[at];
    if (character === '\\') at++;
    else if (character === '"') inString = !inString;
    else if (inString) continue;
    else if (character === '}' || character === ']') depth--;
    else if (character === '{' || character === '[') {
      if (++depth > DEEPEST) throw new Refusal(413, `the body is nested over ${DEEPEST} deep`);
      if (++count > MOST_CONTAINERS) {
        throw new Refusal(413, `the body has over ${MOST_CONTAINERS} objects and arrays`);
      }
    }
  }
  return count;
}
