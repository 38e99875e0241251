import { parse } from 'csv-parse/sync';
import { expect, test } from 'vitest';
import { csvLines, hostsLines } from './export.ts';

test.for(['=1+1', '+1', '-1', '@A1', '\t=1', ' =1', 'a;=1', 'a,"=1', 'a\n=1'])(
  'no cell is a formula for the name %j, whichever separator a spreadsheet expects',
  (vm) => {
    const [line] = csvLines([{ address: '10.0.0.1', vm, state: 'Held' }], { headers: false });
    expect(parse(line)).toEqual([expect.objectContaining({ length: 10 })]);
    expect(line.split(/[,;"\s]/).filter((cell) => /^[-=+@]/.test(cell))).toEqual([]);
  },
);

test('a hosts file has what is in force, and no name that could mean two VMs', () => {
  const leases = [
    { address: '10.0.0.1', vm: 'a/web', state: 'Allocated' },
    { address: '10.0.0.2', vm: 'b/web', state: 'Allocated' },
    { address: '10.0.0.3', vm: 'a/db', state: 'Allocated' },
    { address: '10.0.0.4', vm: 'a/db', state: 'Held' },
    { address: '10.0.0.5', vm: 'a/db', state: 'Reserved' },
    { address: '10.0.0.6', name: 'printer', state: 'Reserved' },
    { address: '10.0.0.7', vm: 'a/x\n6.6.6.6 bank', state: 'Allocated' },
    { address: '10.0.0.8', state: 'Reserved' },
    { vm: 'a/late', state: 'Pending' },
  ];
  expect(hostsLines(leases)).toEqual([
    '10.0.0.1 web.a',
    '10.0.0.2 web.b',
    '10.0.0.3 db.a db',
    '10.0.0.6 printer',
  ]);
});
