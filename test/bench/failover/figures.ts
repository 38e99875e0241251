import { waitUntil, type Prober } from '../../../lab/index.ts';

/** Prints a measured time beside its target. */
export function report(what: string, from: number, to: number, targetSeconds?: number): void {
  const seconds = (to - from) / 1_000;
  const verdict = targetSeconds && (seconds <= targetSeconds ? 'met' : 'MISSED');
  const target = verdict ? `  target ${targetSeconds} s: ${verdict}` : '';
  note(what, `${seconds.toFixed(1)} s`, target);
}

export function note(what: string, value: string, remark = ''): void {
  console.log(`  ${what.padEnd(62)}${value.padStart(12)}${remark}`);
}

export async function noteLosses(prober: Prober, since: number, what = 'Broadcast exchanges lost') {
  const { lost, naks, exchanges } = await prober.tally(since);
  note(what, `${lost + naks} of ${exchanges}`);
}

/** The time at which `check` first passes, to within a tenth of a second. */
export async function momentWhen(what: string, check: () => Promise<unknown>): Promise<number> {
  await waitUntil(what, check, { timeoutMs: 180_000, intervalMs: 100 });
  return Date.now();
}
