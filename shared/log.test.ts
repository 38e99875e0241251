import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { openSync } from 'node:fs';
import { Writable } from 'node:stream';
import { expect, test } from 'vitest';
import { createLogger } from './log.ts';

/** Logs 5 MB, says on standard error that it got through that, and runs until SIGTERM. */
const SERVER = `
  import { aborted } from './shared/clock.ts';
  import { createLogger } from './shared/log.ts';
  import { createProgram, runProgram, stopSignal } from './shared/program.ts';
  runProgram(createProgram('server', '').action(async () => {
    const [stop, log] = [stopSignal(), createLogger({})];
    for (let n = 0; n < 5000; n++) log.info('x'.repeat(1000));
    setInterval(() => console.error('serving'), 10);
    await aborted(stop);
    log.info('stopped');
  }));`;

test.concurrent.for([
  ['a full disk', () => openSync('/dev/full', 'w'), () => {}],
  ['a pipe that nobody reads', () => 'pipe', () => {}],
  ['a pipe whose reader has gone', () => 'pipe', (server) => server.stdout.destroy()],
])(
  'a server runs and stops when its output is %s',
  { timeout: 60_000, skip: process.platform !== 'linux' },
  async ([, output, prepare], { onTestFinished }) => {
    const flags = ['--import=tsx', '--input-type=module', '--eval', SERVER];
    const server = spawn(process.execPath, flags, { stdio: ['ignore', output(), 'pipe'] });
    onTestFinished(() => void server.kill('SIGKILL'));
    prepare(server);
    expect(String(await once(server.stderr, 'data'))).toMatch(/^serving/);
    server.kill('SIGTERM');
    expect(await once(server, 'exit')).toEqual([0, null]);
  },
);

test('lines past the backlog are dropped whole, and counted once the reader is back', async () => {
  const lines = [];
  const output = new Writable({
    write: (line, _encoding, done) => (lines.push(JSON.parse(line)), done()),
  });
  const log = createLogger({}, output);
  output.cork();
  for (let n = 0; n < 3_000; n++) log.info('x'.repeat(1_000));
  expect(output.writableLength).toBeLessThan(1.1 * 2 ** 20);
  output.uncork();
  await expect.poll(() => lines.at(-1).level).toBe('warn');
  expect(lines.length - 1 + lines.at(-1).lines).toBe(3_000);
});
