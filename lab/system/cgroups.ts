// A node's cgroups are children of the caller's own, so any limit on the caller still applies.
import { existsSync, readFileSync } from 'node:fs';
import { readdir, rmdir } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { waitUntil } from './wait.ts';

const ROOT = '/sys/fs/cgroup';

export const CGROUP_V2 = existsSync(join(ROOT, 'cgroup.controllers'));

export interface Hierarchy {
  /** Such as `cpu,cpuacct` or `name=systemd`. Empty under cgroup v2. */
  controllers: string;
  /** The directory under which nodes get their cgroups. */
  parent: string;
}

export function hierarchies(): Hierarchy[] {
  // Under v2 a cgroup that holds processes cannot hand controllers down; only the root can.
  if (CGROUP_V2) return [{ controllers: '', parent: ROOT }];
  return [...readFileSync('/proc/self/cgroup', 'utf8').matchAll(/^\d+:([^:\n]+):(.*)$/gm)]
    .map(([, controllers = '', path = '']) => ({
      controllers,
      parent: join(ROOT, controllers.replace('name=', ''), path),
    }))
    .filter(({ parent }) => existsSync(parent));
}

/** Removes the cgroups whose names start with `prefix`. They outlive their namespaces. */
export async function removeCgroups(prefix: string): Promise<void> {
  for (const { parent } of hierarchies()) {
    for (const cgroup of await children(parent).catch(() => [])) {
      if (!basename(cgroup).startsWith(prefix)) continue;
      await waitUntil(`${cgroup} is empty`, () => removeTree(cgroup).then(() => true));
    }
  }
}

async function removeTree(cgroup: string): Promise<void> {
  for (const child of await children(cgroup)) await removeTree(child);
  await rmdir(cgroup);
}

async function children(cgroup: string): Promise<string[]> {
  const entries = await readdir(cgroup, { withFileTypes: true });
  return entries.filter((entry) => entry.isDirectory()).map(({ name }) => join(cgroup, name));
}
