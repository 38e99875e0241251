import { mkdirSync } from 'node:fs';
import { sandboxDirectory } from '../system/sandbox.ts';

/** A TCP port below the ephemeral range that nothing else in this sandbox has claimed. */
export function claimPort(): number {
  sandboxDirectory();
  for (let port = 20_000; ; port++) {
    if (mkdirSync(`/run/ports/${port}`, { recursive: true })) return port;
  }
}
