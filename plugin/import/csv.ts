// A table of hosts, as spreadsheets and other servers save it. Its header tells the separator and
// the columns.
import { CsvError, parse } from 'csv-parse/sync';
import { InputError } from '../../shared/errors.ts';
import { quote } from '../../shared/text.ts';
import { isAddress, readMac, whyUnidentified, type Entry } from './entry.ts';
import type { Source } from './source.ts';

const SEPARATORS = [',', ';', '\t', '|'];
/** How far down the header may be. */
const TITLE_ROWS = 100;
const LONGEST_ROW = 64 * 2 ** 10;

/** What each column's heading may be, as lower-case words. An earlier pattern wins. */
const HEADINGS = {
  mac: [
    /^mac( ?add?r\w*)?$/,
    /\bmac\b|^(hw|hardware|physical|ethernet) ?addr\w*$/,
    /^(client|unique) ?(id|identifier)$/,
  ],
  address: [
    /^ip( ?v?4)?( ?add?r\w*)?$/,
    /\bip(v?4)?\b(?! ?v?6)/,
    /^(fixed |reserved )?add?res\w*$/,
  ],
  address6: [/^(fixed |reserved |static )?ip ?v?6( ?add?r\w*)?$/],
  duid: [/\bduid\b/],
  name: [
    /^host ?name$/,
    /^(name|host|nom|nombre|nome|naam)$/,
    /^(dns|client|computer|device|machine|reservation|server|vm) ?name$|\bhost ?name\b|^fqdn$/,
    /^(computer|device|machine)$/,
  ],
  vm: [/^vm$/],
  interface: [/^interface$/],
  state: [/^state$/],
};

type Column = keyof typeof HEADINGS;

interface Row {
  line: number;
  cells: string[];
}

export interface Header extends Row {
  separator: string;
}

/** Finds the row with the most required headings. The later row wins a tie, as a title comes first. */
export function findHeader({ text }: Source): Header | undefined {
  const declared = /^"?sep=(.)/i.exec(text)?.[1];
  const candidates = (declared ? [declared] : SEPARATORS).flatMap((separator) => {
    const rows = readRows(text, separator, { to: TITLE_ROWS, skip_records_with_error: true });
    const firstHost = rows.findIndex(({ cells }) => cells.some((cell) => readMac(cell)));
    return rows
      .slice(0, firstHost < 0 ? undefined : firstHost)
      .filter(({ cells }) => cells.length > 1 && !/^#./.test(cells[0] ?? ''))
      .filter(({ cells }) => !cells.some(isAddress))
      .map((row) => ({ ...row, separator }));
  });
  const score = (header: Header) => 2 - missingColumns(header).length;
  return candidates
    .filter((header) => score(header) > 0)
    .sort((a, b) => score(a) - score(b) || a.line - b.line || a.cells.length - b.cells.length)
    .at(-1);
}

function missingColumns(header: Header): string[] {
  const [macs, addresses] = [
    columnsOf(header, 'mac'),
    [...columnsOf(header, 'address'), ...columnsOf(header, 'address6')],
  ];
  const hasAddress = addresses.some((index) => !macs.includes(index));
  return [macs.length > 0 ? [] : 'MAC', hasAddress ? [] : 'IP address'].flat();
}

function columnsOf({ cells }: Header, column: Column): number[] {
  const headings = cells.map((cell) =>
    cell
      .replaceAll(/(?<=[a-z])(?=[A-Z])/g, ' ')
      .toLowerCase()
      .replaceAll(/[^\p{L}\d]+/gu, ' ')
      .trim(),
  );
  const found = HEADINGS[column].map((pattern) =>
    headings.flatMap((heading, index) => (pattern.test(heading) ? index : [])),
  );
  return found.find((indexes) => indexes.length > 0) ?? [];
}

export function readCsv({ path, text }: Source, header: Header): Entry[] {
  const refuse = (problem: string) => new InputError(`${path}:${header.line}: ${problem}`);
  const named = (cells: (string | undefined)[]) => cells.map((cell = '') => quote(cell)).join(', ');
  const [lacked] = missingColumns(header);
  if (lacked) {
    const byDuid = lacked === 'MAC' && columnsOf(header, 'duid').length > 0;
    const hint = byDuid ? '; vm-dhcp knows hosts by MAC, and not by DUID' : '';
    throw refuse(`it has no ${lacked} column, only ${named(header.cells.slice(0, 20))}${hint}`);
  }
  const reader = (column: Column) => {
    const indexes = columnsOf(header, column);
    if (indexes.length > 1 && (column === 'mac' || column === 'address')) {
      const rivals = named(indexes.map((index) => header.cells[index]));
      throw refuse(`the ${column} could be in any of ${rivals}; rename or remove all but one`);
    }
    return ({ cells }: Row) => cells[indexes[0] ?? -1] || undefined;
  };
  const [macOf, addressOf, nameOf] = [reader('mac'), reader('address'), reader('name')];
  const [vmOf, interfaceOf, stateOf] = [reader('vm'), reader('interface'), reader('state')];
  const [address6Of, duidOf] = [reader('address6'), reader('duid')];

  const entryOf = (row: Row): Entry => {
    const [vm, state] = [vmOf(row), stateOf(row)];
    const isLeaving = state === 'Held' || state === 'Stale';
    const addresses = [addressOf(row), address6Of(row)].flatMap(
      (cell) => cell?.split(/[,;\s]+/) ?? [],
    );
    const unidentified = duidOf(row) && !macOf(row) ? whyUnidentified({ addresses }) : undefined;
    return {
      place: `${path}:${row.line}`,
      macs: macOf(row)?.split(/\s*[,;\n]\s*/) ?? [],
      addresses,
      name: nameOf(row) ?? vm?.split('/').at(-1),
      ...(vm?.includes('/') && { vm, interface: interfaceOf(row) }),
      obstacle: isLeaving ? `it is ${state}, so its VM is giving it up` : unidentified,
    };
  };
  try {
    const heading = header.cells.join();
    return readRows(text, header.separator)
      .filter(({ line, cells }) => line > header.line && cells.join() !== heading)
      .map(entryOf);
  } catch (error) {
    throw error instanceof CsvError ? new InputError(`${path}: ${error.message}`) : error;
  }
}

/** Returns the rows that are not blank. */
function readRows(text: string, delimiter: string, options = {}): Row[] {
  const rows: Row[] = [];
  parse(text, {
    delimiter,
    relax_quotes: true,
    relax_column_count: true,
    skip_empty_lines: true,
    max_record_size: LONGEST_ROW,
    ...options,
    on_record(record, { lines }) {
      const line = lines - record.join('').split('\n').length + 1;
      const cells = record.map(plain);
      if (cells.some(Boolean)) rows.push({ line, cells });
      return record;
    },
  });
  return rows;
}

/** Removes the marks that make a spreadsheet treat a cell as text: `'…` and `="…"`. */
const plain = (cell: string) =>
  cell
    .trim()
    .replace(/^=?"(.*)"$/, '$1')
    .replace(/^'/, '');
