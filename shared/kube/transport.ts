// HTTP to the API server: one keep-alive agent, a deadline on everything, typed errors, and
// patience with 429. Any other failure is the caller's to retry.
import { once } from 'node:events';
import http from 'node:http';
import https from 'node:https';
import { text } from 'node:stream/consumers';
import type { KubeConfig } from '@kubernetes/client-node';
import { sleep } from '../clock.ts';
import { messageOf } from '../errors.ts';
import { ApiError, TransportError } from './errors.ts';

export interface Call {
  method: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  path: string;
  query?: Record<string, string | number | boolean | undefined>;
  body?: unknown;
  contentType?: string;
  accept?: string;
  /** For one attempt, from connecting to the last byte. */
  timeoutMs?: number | undefined;
  signal?: AbortSignal | undefined;
  /** Runs just before each attempt is sent, and throws to stop it. */
  guard?: (() => void) | undefined;
}

export interface Transport {
  /** Resolves to the parsed JSON answer. */
  request(call: Call): Promise<unknown>;
  /** Hands over each line of the answer as parsed JSON, until the server ends it. */
  stream(call: Call, onLine: (value: unknown) => void): Promise<void>;
}

const TIMEOUT_MS = 10_000;
const STREAM_START_TIMEOUT_MS = 5_000;
const THROTTLED_ATTEMPTS = 5;
const LONGEST_RETRY_AFTER_MS = 30_000;

export class HttpTransport implements Transport {
  readonly #config: KubeConfig;
  readonly #server: string;
  readonly #userAgent: string;
  readonly #protocol: typeof http | typeof https;
  readonly #agent: http.Agent;

  constructor(config: KubeConfig, userAgent: string) {
    this.#config = config;
    this.#server = (config.getCurrentCluster()?.server ?? '').replace(/\/$/, '');
    this.#userAgent = userAgent;
    this.#protocol = this.#server.startsWith('http:') ? http : https;
    this.#agent = new this.#protocol.Agent({ keepAlive: true, keepAliveMsecs: 5_000 });
  }

  async request(call: Call): Promise<unknown> {
    for (let attempt = 1; ; attempt++) {
      try {
        const body = await this.#exchange(call, call.timeoutMs ?? TIMEOUT_MS, text);
        return body === '' ? undefined : JSON.parse(body);
      } catch (error) {
        const throttled = error instanceof ApiError && error.status === 429;
        if (!throttled || attempt === THROTTLED_ATTEMPTS) throw error;
        await sleep(error.retryAfterMs ?? 1_000, call.signal);
        call.signal?.throwIfAborted();
      }
    }
  }

  stream(call: Call, onLine: (value: unknown) => void): Promise<void> {
    return this.#exchange(call, STREAM_START_TIMEOUT_MS, async (response) => {
      let partial = '';
      for await (const chunk of response.setEncoding('utf8')) {
        const lines = String(chunk).split('\n');
        lines[0] = partial + lines[0];
        partial = lines.pop() ?? '';
        for (const line of lines) if (line !== '') onLine(JSON.parse(line));
      }
    });
  }

  async #exchange<T>(
    call: Call,
    startTimeoutMs: number,
    read: (response: http.IncomingMessage) => Promise<T>,
  ): Promise<T> {
    const request = await this.#send(call);
    let late = false;
    const deadline = (ms: number) =>
      setTimeout(() => {
        late = true;
        request.destroy();
      }, ms);
    const start = deadline(startTimeoutMs);
    const end = deadline(call.timeoutMs ?? TIMEOUT_MS);
    const abort = () => request.destroy();
    call.signal?.addEventListener('abort', abort);
    try {
      const [response]: http.IncomingMessage[] = await once(request, 'response');
      clearTimeout(start);
      if (!response?.statusCode) throw new Error('no status line');
      if (response.statusCode >= 300) throw await refusal(response, response.statusCode);
      return await read(response);
    } catch (error) {
      call.signal?.throwIfAborted();
      if (error instanceof ApiError) throw error;
      this.#closeIdleConnections();
      const cause = late ? 'timed out' : messageOf(error);
      throw new TransportError(`${call.method} ${this.#server}${call.path}: ${cause}`);
    } finally {
      clearTimeout(start);
      clearTimeout(end);
      call.signal?.removeEventListener('abort', abort);
    }
  }

  async #send(call: Call): Promise<http.ClientRequest> {
    const url = new URL(this.#server + call.path);
    for (const [name, value] of Object.entries(call.query ?? {})) {
      if (value !== undefined) url.searchParams.set(name, String(value));
    }
    const body = call.body === undefined ? undefined : JSON.stringify(call.body);
    const options: https.RequestOptions = {
      method: call.method,
      headers: {
        accept: call.accept ?? 'application/json',
        'user-agent': this.#userAgent,
        ...(body && {
          'content-type': call.contentType ?? 'application/json',
          'content-length': Buffer.byteLength(body),
        }),
      },
    };
    // Read on each request, because tokens and certificates rotate.
    await this.#config.applyToHTTPSOptions(options);
    if (!this.#config.getCurrentCluster()?.proxyUrl) options.agent = this.#agent;
    call.signal?.throwIfAborted();
    call.guard?.();
    // An error after the answer has begun also fails the read of it, and is reported there.
    return this.#protocol
      .request(url, options)
      .on('error', () => {})
      .end(body);
  }

  /** What broke one connection has likely broken the rest, and each would cost a full deadline. */
  #closeIdleConnections(): void {
    for (const socket of Object.values(this.#agent.freeSockets).flat()) socket?.destroy();
  }
}

async function refusal(response: http.IncomingMessage, status: number): Promise<ApiError> {
  const body = await text(response);
  const retryAfterMs = Number(response.headers['retry-after']) * 1_000;
  return new ApiError(
    status,
    statusMessage(body) ?? `${status} ${body.trim().slice(0, 200) || response.statusMessage}`,
    retryAfterMs >= 0 ? Math.min(retryAfterMs, LONGEST_RETRY_AFTER_MS) : undefined,
  );
}

function statusMessage(body: string): string | undefined {
  try {
    const { message }: { message?: unknown } = JSON.parse(body);
    return typeof message === 'string' ? message : undefined;
  } catch {
    return undefined;
  }
}
