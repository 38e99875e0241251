import { messageOf } from '../../shared/errors.ts';
import type { KubeClient } from '../../shared/kube/client.ts';
import { CRDS, type Crd } from '../../shared/kube/kinds.ts';
import type { KubeObject, Resource } from '../../shared/kube/object.ts';
import type { Listener } from '../../shared/kube/store.ts';
import type { Logger } from '../../shared/log.ts';
import { customResourceDefinitions } from '../../shared/resources/crd.ts';
import { same } from '../runtime/same.ts';
import { LatestValues, type Source } from '../runtime/watches.ts';

const WAY_OUT = 'run `vm-dhcp-controller prepare-cluster`, or `helm upgrade` with hooks on';

export const CRD_CHECK_MS = 10_000;

/** What the installed CRDs would drop of the fields that this version writes. */
export class InstalledCrds implements Source<string[]> {
  /** The paths that each kind lacks, such as `status.ipv4.holds`. */
  readonly #missing = new LatestValues<string[]>();
  readonly #wanted = customResourceDefinitions();
  readonly #said = new Map<string, string>();
  readonly #client: KubeClient;
  readonly #log: Logger;

  constructor(client: KubeClient, log: Logger) {
    this.#client = client;
    this.#log = log;
  }

  /** Of both kinds. */
  get missing(): string[] {
    return this.list().flat();
  }

  list(): string[][] {
    return this.#missing.list();
  }

  onChange(listener: Listener<string[]>, signal?: AbortSignal): void {
    this.#missing.onChange(listener, signal);
  }

  lacks({ kind }: Resource<KubeObject>, path: string): boolean {
    return this.#missing.get(kind)?.includes(path) ?? false;
  }

  /** The status as the API server would store it. Writing more would never show, and so never end. */
  storable<T extends object>({ kind }: Resource<KubeObject>, status: T): T {
    const paths = this.#missing.get(kind);
    if (!paths) return status;
    const copy = { status: structuredClone(status) };
    for (const path of paths) drop(copy, path.split('.'));
    return copy.status;
  }

  /** A CRD that cannot be read keeps its last verdict. It never rejects. */
  async check(): Promise<void> {
    await Promise.all(this.#wanted.map((wanted) => this.#checkOne(wanted)));
  }

  async #checkOne(wanted: Crd): Promise<void> {
    const { name } = wanted.metadata;
    const { kind } = wanted.spec.names;
    let fault = '';
    try {
      const installed = await this.#client.get(CRDS, { name });
      const missing = installed ? missingFields(installed, wanted) : [];
      if (!same(missing, this.#missing.get(kind)))
        this.#missing.set(kind, missing.length > 0 ? missing : undefined);
      if (!installed) fault = `CRD ${name} is not installed; ${WAY_OUT}`;
      if (missing.length > 0) {
        fault = `CRD ${name} is too old: the API server drops ${missing.join(', ')}, so VMs need a MAC and no address that a VM had is freed; ${WAY_OUT}`;
      }
    } catch (error) {
      fault = `cannot tell whether CRD ${name} is up to date: ${messageOf(error)}`;
    }
    if (fault && fault !== this.#said.get(name)) this.#log.warn(fault);
    this.#said.set(name, fault);
  }
}

function drop(value: unknown, path: string[]): void {
  const [field = '', ...rest] = path;
  if (Array.isArray(value)) for (const item of value) drop(item, path);
  else if (typeof value !== 'object' || value === null) return;
  else if (rest.length === 0) Reflect.deleteProperty(value, field);
  else drop(Reflect.get(value, field), rest);
}

/** Compares fields and not versions, so that a newer CRD passes too. */
export function missingFields(installed: Crd, wanted: Crd): string[] {
  return wanted.spec.versions.flatMap(({ name, schema }) => {
    const stored = installed.spec.versions.find((version) => version.name === name);
    return missingUnder('', stored?.schema?.openAPIV3Schema, schema?.openAPIV3Schema);
  });
}

interface Schema {
  properties?: Record<string, Schema>;
  items?: Schema;
}

function missingUnder(path: string, have: Schema = {}, want: Schema = {}): string[] {
  if (want.items) return missingUnder(path, have.items, want.items);
  return Object.entries(want.properties ?? {}).flatMap(([name, schema]) => {
    const stored = have.properties?.[name];
    return stored ? missingUnder(`${path}${name}.`, stored, schema) : [path + name];
  });
}
