// A model for property tests of the controller's decisions. The reconcilers, caches and client are
// the real ones. Storage is a map, and the test chooses when each event arrives and each write lands.
import { setMaxListeners } from 'node:events';
import { setImmediate } from 'node:timers/promises';
import { watchCluster } from '../../controller/cluster/cluster.ts';
import { poolReconciler } from '../../controller/reconcilers/ippool/reconciler.ts';
import { configReconciler } from '../../controller/reconcilers/vmnetcfg/reconciler.ts';
import { aborted } from '../../shared/clock.ts';
import { KubeClient } from '../../shared/kube/client.ts';
import { ApiError, TransportError } from '../../shared/kube/errors.ts';
import { timestamp } from '../../shared/kube/object.ts';
import { silentLogger } from '../../shared/log.ts';

const log = silentLogger();
const copy = (value) => JSON.parse(JSON.stringify(value));

/** RFC 7386. */
function merged(target, patch) {
  if (typeof patch !== 'object' || Array.isArray(patch)) return patch;
  const result = { ...target };
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) delete result[key];
    else result[key] = merged(result[key], value);
  }
  return result;
}

/** Objects of one namespace, with versions, generations and finalizers. */
export class Storage {
  now = Date.UTC(2026, 0);
  /** The index of each is its resource version, less one. */
  events = [];
  afterChange = () => {};
  #objects = new Map();

  get(plural, name) {
    return this.#objects.get(`${plural}/${name}`);
  }

  list(plural) {
    return [...this.#objects].flatMap(([key, object]) =>
      key.startsWith(`${plural}/`) ? object : [],
    );
  }

  create(plural, name, fields = {}) {
    const [uid, creationTimestamp] = [`uid-${this.events.length}`, timestamp(this.now)];
    const metadata = { namespace: 'default', name, uid, creationTimestamp, generation: 1 };
    return this.#store(plural, { ...fields, metadata });
  }

  patch(plural, name, patch) {
    const before = this.#current(plural, name, patch.metadata?.resourceVersion);
    const object = merged(before, copy(patch));
    const edited = JSON.stringify(object.spec) !== JSON.stringify(before.spec);
    const generation = before.metadata.generation + Number(edited);
    return this.#store(plural, { ...object, metadata: { ...object.metadata, generation } });
  }

  setStatus(plural, name, status, version?) {
    return this.#store(plural, { ...this.#current(plural, name, version), status });
  }

  delete(plural, name) {
    this.patch(plural, name, { metadata: { deletionTimestamp: timestamp(this.now) } });
  }

  #current(plural, name, version) {
    const object = this.get(plural, name);
    if (!object) throw new ApiError(404, 'not found');
    if (version && version !== object.metadata.resourceVersion) throw new ApiError(409, 'conflict');
    return object;
  }

  #store(plural, draft) {
    const object = copy(draft);
    object.metadata.resourceVersion = String(this.events.length + 1);
    const { name, deletionTimestamp, finalizers } = object.metadata;
    const gone = deletionTimestamp && !finalizers?.length;
    if (gone) this.#objects.delete(`${plural}/${name}`);
    else this.#objects.set(`${plural}/${name}`, object);
    this.events.push({ plural, type: gone ? 'DELETED' : 'MODIFIED', object });
    this.afterChange();
    return object;
  }
}

/** One run of the controller's process. */
export class Incarnation {
  /** Sent, and not yet landed. */
  writes = [];
  writeCount = 0;
  /** Keys that are due, as `reconciler key`. */
  due = new Set();
  /** Keys that asked to be looked at again after a time. */
  timers = new Set();
  #busy = new Set();
  #watches = new Map();
  #reconcilers = new Map();
  #stop = new AbortController();
  #storage;

  static async start(storage) {
    const self = new Incarnation();
    self.#storage = storage;
    setMaxListeners(0, self.#stop.signal);
    const client = new KubeClient({
      request: (call) => self.#request(call),
      stream: (call, onLine) => self.#watch(call, onLine),
    });
    const cluster = watchCluster({
      client,
      log,
      agentNamespace: 'agents',
      agentServiceAccount: 'agent',
    });
    for (const cache of cluster.caches) void cache.run(self.#stop.signal);
    await setImmediate();

    const context = {
      cluster,
      client,
      log,
      events: { record() {} },
      elapsed: () => storage.now,
      now: () => storage.now,
    };
    const policy = { runsAgents: false, oldCrds: false };
    for (const reconciler of [poolReconciler(context, policy), configReconciler(context)]) {
      self.#reconcilers.set(reconciler.name, reconciler);
      const wake = (key) => self.due.add(`${reconciler.name} ${key}`);
      for (const watch of reconciler.watches) watch(wake, self.#stop.signal);
    }
    return self;
  }

  crash() {
    this.#stop.abort();
  }

  /** Passes on the next few events of one kind. Returns whether there were any. */
  deliver(plural, most = Infinity) {
    const watch = this.#watches.get(plural);
    let delivered = 0;
    while (delivered < most && watch.position < this.#storage.events.length) {
      const event = this.#storage.events[watch.position++];
      if (event.plural !== plural) continue;
      watch.onLine(event);
      delivered++;
    }
    return delivered > 0;
  }

  /** Starts one due reconcile, which runs as far as its first write. Returns whether there was one. */
  async work(choice = 0) {
    const ready = [...this.due].filter((item) => !this.#busy.has(item));
    const item = ready[choice % ready.length];
    if (!item) return false;
    const [name, key] = item.split(' ');
    this.due.delete(item);
    this.#busy.add(item);
    void this.#reconcilers
      .get(name)
      .reconcile(key)
      .then(
        (result) => result?.recheckInMs !== undefined && this.timers.add(item),
        (error) => {
          if (!(error instanceof ApiError || error instanceof TransportError)) throw error;
          this.due.add(item);
        },
      )
      .finally(() => this.#busy.delete(item));
    await setImmediate();
    return true;
  }

  /** Lets one write land, fail, or land with its answer lost. Returns whether there was one. */
  async settle(choice = 0, fate = 'lands') {
    const [write] = this.writes.splice(choice % this.writes.length, 1);
    if (!write) return false;
    try {
      const answer = fate === 'fails' ? undefined : write.apply();
      if (fate !== 'lands') throw new TransportError(fate);
      write.resolve(answer);
    } catch (error) {
      if (!(error instanceof ApiError || error instanceof TransportError)) throw error;
      write.reject(error);
    }
    await setImmediate();
    return true;
  }

  #request({ method, path, body }) {
    const storage = this.#storage;
    const segments = path.split('/');
    if (method === 'GET') {
      const metadata = { resourceVersion: String(storage.events.length) };
      return Promise.resolve({ items: storage.list(segments.at(-1)), metadata });
    }
    const [plural, name] = segments.slice(segments.indexOf('namespaces') + 2);
    const apply = () =>
      method === 'PATCH'
        ? storage.patch(plural, name, body)
        : storage.setStatus(plural, name, body.status, body.metadata.resourceVersion);
    this.writeCount++;
    return new Promise((resolve, reject) => this.writes.push({ apply, resolve, reject }));
  }

  async #watch({ path, query, signal }, onLine) {
    this.#watches.set(path.split('/').at(-1), { position: Number(query.resourceVersion), onLine });
    await aborted(signal);
    signal.throwIfAborted();
  }
}
