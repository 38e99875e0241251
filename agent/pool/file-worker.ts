// Reads a large pool file on another thread. On the main thread, parsing its YAML would keep packets
// waiting for so long that socket buffers overflow.
import { once } from 'node:events';
import { parentPort, Worker, workerData } from 'node:worker_threads';
import { messageOf } from '../../shared/errors.ts';
import type { IPPool } from '../../shared/resources/ippool.ts';
import { readPoolFile } from './pool-file.ts';

type Outcome = { pool: IPPool } | { error: string };

export async function readPoolFileInWorker(path: string, signal: AbortSignal): Promise<IPPool> {
  // The program is one file, so the worker runs that too; main.ts sends it to `serveAsWorker`.
  const worker = new Worker(__filename, {
    workerData: path,
    resourceLimits: { maxYoungGenerationSizeMb: 2 },
  });
  let outcome: Outcome;
  try {
    [outcome] = await once(worker, 'message', { signal });
  } finally {
    await worker.terminate();
  }
  if ('error' in outcome) throw new Error(outcome.error);
  return outcome.pool;
}

export function serveAsWorker(): void {
  const post = (outcome: Outcome) => parentPort?.postMessage(outcome);
  try {
    post({ pool: readPoolFile(workerData) });
  } catch (error) {
    post({ error: messageOf(error) });
  }
}
