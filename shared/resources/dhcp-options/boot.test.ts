import { expect, test } from 'vitest';
import { describeProblem, FieldCheck } from '../../checks/problem.ts';
import { readBoot } from './boot.ts';

const SCRIPT = '#!ipxe\nchain http://192.168.48.5/${net0/mac}\n';

function read(spec) {
  const problems = [];
  const boot = readBoot(new FieldCheck(problems, 'InvalidSpec', ['boot']), spec);
  return { boot, problems: problems.map((each) => `${each.severity}: ${describeProblem(each)}`) };
}

test.each([
  ['as it is', SCRIPT, SCRIPT],
  ['with its CRLFs', '#!ipxe\r\nshell\r\n', '#!ipxe\r\nshell\r\n'],
  ['without a byte order mark', `\ufeff${SCRIPT}`, SCRIPT],
  ['without leading blank lines', `\r\n\n  ${SCRIPT}`, SCRIPT],
  ['at the size limit', SCRIPT.padEnd(65_536), SCRIPT.padEnd(65_536)],
])('a script is kept %s', (_, script, kept) => {
  expect(read({ script })).toEqual({ boot: { script: kept }, problems: [] });
});

test.each([
  ['chain http://192.168.48.5/menu.ipxe\nboot', 'does not start with the line #!ipxe'],
  ['#!ipxe2\nboot', 'does not start with the line #!ipxe'],
  ['#!ipxe dhcp chain http://192.168.48.5/menu.ipxe\n', 'has no line after #!ipxe'],
  ['#!ipxe\rboot\r', 'has no line after #!ipxe'],
  [`#!ipxe\n#${'é'.repeat(32_765)}`, 'has 65538 bytes; the most is 65536'],
])('script %# is refused, and the other fields stay', (script, message) => {
  expect(read({ script, bios: 'pxelinux.0' })).toEqual({
    boot: { bios: 'pxelinux.0' },
    problems: [expect.stringContaining(`error: boot.script ${message}`)],
  });
});

test('default and uefiArm64Http are checked as the other files are', () => {
  expect(read({ uefiArm64Http: 'arm64.efi', default: 'a\nb' }).problems).toEqual([
    'error: boot.uefiArm64Http "arm64.efi" is not an HTTP URL',
    'error: boot.default "a\\nb" has characters outside printable ASCII',
  ]);
});
