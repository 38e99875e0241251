import { readFileSync, statSync } from 'node:fs';
import { InputError, messageOf } from '../../shared/errors.ts';
import type { IPPool } from '../../shared/resources/ippool.ts';
import { decodeText } from './document.ts';
import { parsePoolText } from './pool-text.ts';

const LARGEST_FILE_MB = 16;

/** Throws an `InputError` that names the file and the cause. */
export function readPoolFile(path: string): IPPool {
  try {
    const file = statSync(path);
    if (!file.isFile()) throw new Error('it is not a regular file');
    if (file.size > LARGEST_FILE_MB * 2 ** 20) {
      throw new Error(
        `it is too large: ${file.size} bytes, and the limit is ${LARGEST_FILE_MB} MB`,
      );
    }
    return parsePoolText(decodeText(readFileSync(path)));
  } catch (error) {
    throw new InputError(`cannot read pool file ${path}: ${messageOf(error)}`);
  }
}
