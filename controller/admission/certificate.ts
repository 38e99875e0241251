import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { createSecureContext } from 'node:tls';
import { sleep } from '../../shared/clock.ts';
import { InputError, messageOf } from '../../shared/errors.ts';
import type { Logger } from '../../shared/log.ts';

export interface KeyPair {
  cert: string;
  key: string;
}

const POLL_MS = 1_000;

export async function readKeyPair(directory: string): Promise<KeyPair> {
  try {
    const read = (name: string) => readFile(join(directory, name), 'utf8');
    const pair = { cert: await read('tls.crt'), key: await read('tls.key') };
    // TLS takes an empty file as "none given", and would then fail every handshake.
    if (!pair.cert || !pair.key) throw new Error('one of them is empty');
    createSecureContext(pair);
    return pair;
  } catch (error) {
    throw new InputError(`cannot use tls.crt and tls.key in ${directory}: ${messageOf(error)}`);
  }
}

/** Polls, because the kubelet swaps a Secret's files by a symbolic link that `fs.watch` misses. */
export async function followKeyPair(
  directory: string,
  first: KeyPair,
  use: (pair: KeyPair) => void,
  { log, signal }: { log: Logger; signal: AbortSignal },
): Promise<void> {
  let current = first;
  let lastFault: string | undefined;
  while (!signal.aborted) {
    try {
      const pair = await readKeyPair(directory);
      lastFault = undefined;
      if (pair.cert !== current.cert || pair.key !== current.key) {
        use(pair);
        current = pair;
        log.info('admission has a new certificate');
      }
    } catch (error) {
      const fault = messageOf(error);
      if (fault !== lastFault) log.warn(`${fault}; admission keeps its last certificate`);
      lastFault = fault;
    }
    await sleep(POLL_MS, signal);
  }
}
