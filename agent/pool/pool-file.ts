import { readFileSync, statSync } from 'node:fs';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { InputError, messageOf } from '../../shared/errors.ts';
import { IPV6 } from '../../shared/ipam/family.ts';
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
    delete pool.status?.ipv6?.cidr;
    respellIpv6(pool);
    return withReservations(pool);
  } catch (error) {
    throw new InputError(`cannot read pool file ${path}: ${messageOf(error)}`);
  }
}

/** A ledger's keys are compared as text, and a person may spell an address in many ways. */
function respellIpv6({ status }: IPPool): void {
  for (const field of ['allocated', 'holders'] as const) {
    if (!status?.ipv6?.[field]) continue;
    const spellings = new Map<string, string>();
    const entries = Object.entries(status.ipv6[field]).map(([key, value]) => {
      const address = IPV6.parse(key);
      const stored = address === undefined ? key : IPV6.format(address);
      const other = spellings.get(stored);
      if (other)
        throw new Error(`status.ipv6.${field} has ${stored} twice: as ${other} and ${key}`);
      spellings.set(stored, key);
      return [stored, value];
    });
    status.ipv6[field] = Object.fromEntries(entries);
  }
}
