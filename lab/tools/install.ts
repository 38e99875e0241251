import { existsSync } from 'node:fs';
import { delimiter, dirname, isAbsolute, join } from 'node:path';
import { InputError } from '../../shared/errors.ts';
import type { Tool } from './catalog.ts';
import { installFromCondaForge, LINKS } from './conda-forge.ts';
import { installFromDebian } from './debian.ts';

/** The Node that the images ship. */
export const NODE24 = join(LINKS, 'node24');

export function findProgram(name: string): string | undefined {
  const candidates = isAbsolute(name) ? [name] : searchPath().map((path) => join(path, name));
  return candidates.find((path) => existsSync(path));
}

/** Installs whichever tools are missing, and puts them on this process's PATH, after the user's. */
export async function installTools(tools: readonly Tool[]): Promise<void> {
  const extra = [dirname(process.execPath), '/usr/sbin', '/sbin', LINKS];
  process.env.PATH = [...new Set([...searchPath(), ...extra])].join(delimiter);

  const missing = [...new Set(tools)].filter((tool) => !isPresent(tool));
  if (missing.length === 0) return;
  if (process.platform !== 'linux') throw new InputError('the lab needs Linux');

  const packages = missing.filter(({ from }) => from === 'debian').map((tool) => tool.package);
  if (packages.length > 0 && !findProgram('apt-get')) {
    throw new InputError(`install this system's packages for: ${packages.join(', ')}`);
  }
  // Both are left to finish, so that a failure of one interrupts no package manager.
  const outcomes = await Promise.allSettled([
    installFromDebian(packages),
    installFromCondaForge(
      missing.filter(({ from }) => from === 'conda-forge'),
      findProgram('micromamba'),
    ),
  ]);
  for (const outcome of outcomes) if (outcome.status === 'rejected') throw outcome.reason;

  const absent = missing.find((tool) => !isPresent(tool));
  if (absent) throw new InputError(`${absent.package} lacks ${absent.provides.join(' or ')}`);
}

function isPresent(tool: Tool): boolean {
  return tool.provides.every(findProgram);
}

function searchPath(): string[] {
  return (process.env.PATH ?? '').split(delimiter).filter(Boolean);
}
