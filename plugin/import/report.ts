import { align, paint, printable, type Colour } from '../terminal.ts';
import type { Addition, ImportPlan } from './plan.ts';

export interface ImportReport extends ImportPlan {
  /** As `NS/NAME`. */
  pool: string;
  format: string;
  dryRun: boolean;
}

const LONGEST_HOST = 40;

export function renderImport(report: ImportReport): string[] {
  const { pool, format, dryRun, added, present, skipped } = report;
  const section = (colour: Colour, verb: string, rows: string[][]) =>
    align(rows.map((cells) => [paint(colour, verb.padEnd(4)), ...cells.map(printable)]));
  const skips = skipped.map(({ place, host, reason }) => [
    place,
    host.slice(0, LONGEST_HOST),
    reason,
  ]);
  const counts = `${added.length} ${dryRun ? 'to add' : 'added'}, ${present} already there, ${skipped.length} skipped`;
  return [
    ...section('green', 'add', added.map(additionCells)),
    ...section('yellow', 'move', added.flatMap(moveRows)),
    ...section('yellow', 'wait', added.flatMap(waitRows)),
    ...section('red', 'skip', skips),
    `IPPool ${pool}, from ${format}: ${counts}${dryRun ? ' (dry run)' : ''}`,
  ];
}

function additionCells({ reservation, resolved }: Addition): string[] {
  const { ip, mac, name, vm = '', interface: nic } = reservation;
  return [ip, mac ?? vm, name ?? nic ?? '', resolved ? `(the address of ${resolved})` : ''];
}

function moveRows({ reservation, moves, waitsFor }: Addition): string[][] {
  if (!moves) return [];
  const when = [waitsFor ? ', once that is free' : '', moves.running ? ', at its next start' : ''];
  return [[`VM ${moves.vm} from ${moves.from} to ${reservation.ip}${when.join('')}`]];
}

function waitRows({ reservation, waitsFor }: Addition): string[][] {
  return waitsFor ? [[`${reservation.ip} is reserved once ${waitsFor} gives it up`]] : [];
}
