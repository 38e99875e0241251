import { expect, test } from 'vitest';
import { argv, shellLine } from './argv.ts';
import { run } from './process.ts';

test('only the template splits arguments', () => {
  const command = argv`
    tool --path=${'/a b'}/c ${['x y', 'z']} ${[]} ${8}`;
  expect(command).toEqual(['tool', '--path=/a b/c', 'x y', 'z', '8']);
});

test('a shell reads a line back as the same arguments', async () => {
  const line = shellLine(['printf', '%s|', "it's", '$HOME', 'a b']);
  expect(await run(['sh', '-c', line])).toBe("it's|$HOME|a b|");
});
