import { execFile } from 'node:child_process';

/** Debian keeps `ip` and `ethtool` in sbin, which a service manager's PATH may lack. */
export const COMMAND_ENV = { PATH: `${process.env.PATH ?? '/usr/bin:/bin'}:/usr/sbin:/sbin` };

export interface CommandOptions {
  input?: string;
  signal?: AbortSignal;
  timeoutMs?: number;
  /** Exit statuses other than 0 that are answers, not failures. */
  accept?: number[];
}

const TIMEOUT_MS = 10_000;
/** A host's route tables can be large. */
const LONGEST_OUTPUT = 64 * 2 ** 20;

/** Runs a program without a shell. A failure rejects with one line that names the cause. */
export function runCommand(
  program: string,
  args: string[],
  { input, signal, timeoutMs = TIMEOUT_MS, accept = [] }: CommandOptions = {},
): Promise<{ status: number; stdout: string }> {
  const options = { env: COMMAND_ENV, signal, timeout: timeoutMs, maxBuffer: LONGEST_OUTPUT };
  return new Promise((resolve, reject) => {
    const child = execFile(program, args, options, (error, stdout, stderr) => {
      const status = error ? error.code : 0;
      if (typeof status === 'number' && (status === 0 || accept.includes(status))) {
        resolve({ status, stdout });
      } else if (status === 'ENOENT') {
        reject(new Error(`${program} is not installed`));
      } else {
        const cause = stderr.trim().split('\n', 1)[0] || `ended with ${status ?? error?.signal}`;
        reject(new Error(`${program}: ${cause}`));
      }
    });
    // A program that exits before it has read its input is reported by its status.
    child.stdin?.on('error', () => {}).end(input);
  });
}
