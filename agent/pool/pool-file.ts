import { readFileSync, statSync } from 'node:fs';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { InputError, messageOf } from '../../shared/errors.ts';
import type { IPPool } from '../../shared/resources/ippool.ts';
import { withReservations } from './file-reservations.ts';
import { parsePoolText } from './pool-text.ts';

const LARGEST_FILE_MB = 16;

/** Rejects with an `InputError` that names the file and the cause. */
export async function readPoolFile(path: string): Promise<IPPool> {
  try {
    const file = statSync(path);
    if (!file.isFile()) throw new Error('it is not a regular file');
    if (file.size > LARGEST_FILE_MB * 2 ** 20) {
      throw new Error(
        `it is too large: ${file.size} bytes, and the limit is ${LARGEST_FILE_MB} MB`,
      );
    }
    // Windows PowerShell's `>` writes UTF-16, with a byte-order mark.
    const pool = await parsePoolText(legacyHookDecode(readFileSync(path)));
    // A file that came from a cluster has no controller to take an edit of its subnet on.
    delete pool.status?.ipv4?.cidr;
    return withReservations(pool);
  } catch (error) {
    throw new InputError(`cannot read pool file ${path}: ${messageOf(error)}`);
  }
}
