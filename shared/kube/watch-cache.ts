// A store that follows the API: a paged list, then a watch from that list's version.
//
// It may lag by any amount and never says so. Decisions that must not rest on old data need a
// `resourceVersion` precondition, a read of the API, or `refresh()`.
import { backoff, sleep } from '../clock.ts';
import { messageOf } from '../errors.ts';
import type { Logger } from '../log.ts';
import type { KubeClient, Selection, WatchEvent } from './client.ts';
import { ApiError, isExpired, isNotFound, TransportError } from './errors.ts';
import type { KubeObject, Resource } from './object.ts';
import { isNewer, Store } from './store.ts';

export interface WatchCacheOptions<T> extends Selection {
  log: Logger;
  /** Cuts an object down to what is read, to save memory. */
  trim?: (object: T) => T;
  /** The kind may not be installed. It then reads as empty, and is picked up when it appears. */
  optional?: boolean;
  /** Runs after each finished list and each watch event, bookmarks too. */
  onContact?: () => void;
  /** The shortest life of one watch, which bounds how long a stalled one goes unnoticed. */
  watchSeconds?: number;
}

const RETRY = { firstMs: 200, longestMs: 4_000, jitter: 0.5 };
const ABSENT_KIND_POLL_MS = 3_000;
/** A watch that ends sooner than this has failed, even if it ended politely. */
const HEALTHY_WATCH_MS = 1_000;

export class WatchCache<T extends KubeObject> extends Store<T> {
  readonly resource: Resource<T>;
  readonly #client: KubeClient;
  readonly #options: WatchCacheOptions<T>;
  /** Where the watch resumes; undefined when a list is due. */
  #version: string | undefined;
  #synced = false;
  #failures = 0;
  #attempt = new AbortController();
  #awaitingList: (() => void)[] = [];
  #writtenDuringList: T[] | undefined;

  constructor(client: KubeClient, resource: Resource<T>, options: WatchCacheOptions<T>) {
    super();
    this.resource = resource;
    this.#client = client;
    this.#options = options;
  }

  /** Whether a first list has finished. */
  get synced(): boolean {
    return this.#synced;
  }

  /** Follows the API until aborted. It never rejects. */
  async run(signal: AbortSignal): Promise<void> {
    signal.addEventListener('abort', () => this.#attempt.abort());
    while (!signal.aborted) {
      this.#attempt = new AbortController();
      const attempt = this.#attempt.signal;
      try {
        await this.#watch(this.#version ?? (await this.#list(attempt)), attempt);
      } catch (error) {
        if (!attempt.aborted) await sleep(this.#recover(error), attempt);
      }
    }
  }

  /** Lists again now. Resolves once the store is at least as new as the API was at the call. */
  refresh(): Promise<void> {
    this.#version = undefined;
    this.#attempt.abort();
    return new Promise((resolve) => this.#awaitingList.push(resolve));
  }

  /** Takes in the answer to a write ahead of the watch, so that a writer reads its own writes. */
  wrote(object: T): T {
    const trimmed = this.#trim(object);
    this.#writtenDuringList?.push(trimmed);
    // Once the watch has passed this version, the object may since have been deleted.
    if (isNewer(object.metadata.resourceVersion, this.#version)) this.put(trimmed);
    return trimmed;
  }

  async #list(signal: AbortSignal): Promise<string> {
    const written: T[] = (this.#writtenDuringList = []);
    const objects: T[] = [];
    let version = '';
    try {
      for await (const page of this.#client.pages(this.resource, { ...this.#selection, signal })) {
        objects.push(...page.items.map((item) => this.sameAsHeld(item) ?? this.#trim(item)));
        version = page.resourceVersion;
      }
    } finally {
      this.#writtenDuringList = undefined;
    }
    signal.throwIfAborted();
    this.#version = version;
    const newer = written.filter(({ metadata }) => isNewer(metadata.resourceVersion, version));
    this.#listed([...objects, ...newer]);
    return version;
  }

  #listed(objects: T[]): void {
    this.#synced = true;
    this.replace(objects);
    this.#options.onContact?.();
    for (const resolve of this.#awaitingList.splice(0)) resolve();
  }

  async #watch(resourceVersion: string, signal: AbortSignal): Promise<void> {
    const timeoutSeconds = Math.ceil((this.#options.watchSeconds ?? 30) * (1 + Math.random() / 2));
    const options = { ...this.#selection, resourceVersion, timeoutSeconds, signal };
    const started = performance.now();
    await this.#client.watch(this.resource, options, (event) => {
      if (!signal.aborted) this.#take(event);
    });
    if (performance.now() - started < HEALTHY_WATCH_MS) {
      throw new TransportError('the watch ended at once');
    }
    this.#failures = 0;
  }

  #take({ type, object }: WatchEvent<T>): void {
    this.#version = object.metadata.resourceVersion;
    this.#failures = 0;
    if (type === 'DELETED') this.remove(object);
    else if (type !== 'BOOKMARK') this.put(this.#trim(object));
    this.#options.onContact?.();
  }

  /** Decides where to resume after a failure, and returns how long to wait first. */
  #recover(error: unknown): number {
    const { log, optional } = this.#options;
    if (optional && isNotFound(error)) {
      this.#version = undefined;
      this.#listed([]);
      return ABSENT_KIND_POLL_MS;
    }
    this.#failures++;
    // A watch from a version that the server has not reached, as after an etcd restore, is
    // accepted and stays silent. So an outage ends with a list; only a blip resumes the watch.
    const refused = error instanceof ApiError && error.status !== 429;
    if (refused || this.#failures > 2) this.#version = undefined;

    const worthSaying = !isExpired(error) && (this.#failures === 1 || this.#failures % 20 === 0);
    const fields = { kind: this.resource.kind, error: messageOf(error) };
    log[worthSaying ? 'warn' : 'debug'](fields, 'cannot follow the API; retrying');
    const asked = error instanceof ApiError ? (error.retryAfterMs ?? 0) : 0;
    return Math.max(asked, backoff(this.#failures, RETRY));
  }

  get #selection(): Selection {
    const { namespace, labelSelector, fieldSelector } = this.#options;
    return { namespace, labelSelector, fieldSelector };
  }

  /** An update that omits `managedFields` leaves the stored ones alone, so they need no memory. */
  #trim(object: T): T {
    const { managedFields: _dropped, ...metadata } = object.metadata;
    const lean = { ...object, metadata };
    return this.#options.trim?.(lean) ?? lean;
  }
}
