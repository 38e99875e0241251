import { createHash } from 'node:crypto';
import { chmod, readFile, rename, rm } from 'node:fs/promises';
import { InputError, messageOf } from '../../shared/errors.ts';
import { attempt } from '../system/process.ts';

export interface Download {
  url: string;
  sha256: string;
}

/** Nothing appears at `path` unless it has the pinned digest. curl honours proxies; fetch does not. */
export async function downloadProgram({ url, sha256 }: Download, path: string): Promise<void> {
  const draft = `${path}.${process.pid}.part`;
  try {
    const { code, stderr } = await attempt(['curl', '-fsSL', '--retry', '2', '-o', draft, url]);
    if (code !== 0) throw new InputError(`could not download ${url}: ${messageOf(stderr)}`);
    const digest = createHash('sha256')
      .update(await readFile(draft))
      .digest('hex');
    if (digest !== sha256) throw new InputError(`${url} has SHA-256 ${digest}, not ${sha256}`);
    await chmod(draft, 0o755);
    await rename(draft, path);
  } finally {
    await rm(draft, { force: true });
  }
}
