// Reads a large pool file on another thread. On the main one, parsing its YAML would keep packets
// waiting for so long that socket buffers overflow, and nothing would limit its memory.
import { once } from 'node:events';
import { parentPort, Worker, workerData } from 'node:worker_threads';
import { InputError, messageOf } from '../../shared/errors.ts';
import type { IPPool } from '../../shared/resources/ippool.ts';
import { readPoolFile } from './pool-file.ts';

/** As JSON, which is quicker to take in than a structured clone. */
type Outcome = { json: string } | { error: string };

/** Enough for a ledger that fills the largest file. */
const MOST_HEAP_MB = 256;

export async function readPoolFileAside(path: string, signal?: AbortSignal): Promise<IPPool> {
  // The program is one file, so the worker runs that too; main.ts sends it to `serveAsWorker`.
  const worker = new Worker(__filename, {
    workerData: path,
    resourceLimits: { maxYoungGenerationSizeMb: 2, maxOldGenerationSizeMb: MOST_HEAP_MB },
  });
  let outcome: Outcome;
  try {
    [outcome] = await once(worker, 'message', { signal });
  } catch (error) {
    outcome = { error: `cannot read pool file ${path}: ${messageOf(error)}` };
  } finally {
    await worker.terminate();
  }
  if ('error' in outcome) throw new InputError(outcome.error);
  return JSON.parse(outcome.json);
}

export async function serveAsWorker(): Promise<void> {
  const post = (outcome: Outcome) => parentPort?.postMessage(outcome);
  try {
    post({ json: JSON.stringify(await readPoolFile(workerData)) });
  } catch (error) {
    post({ error: messageOf(error) });
  }
}
