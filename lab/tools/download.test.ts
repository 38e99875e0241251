import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { run } from '../system/process.ts';
import { downloadProgram } from './download.ts';

const PROGRAM = '#!/bin/sh\necho hello\n';
const sha256 = createHash('sha256').update(PROGRAM).digest('hex');

let server, origin, directory;

beforeEach(async () => {
  vi.stubEnv('no_proxy', '127.0.0.1');
  directory = mkdtempSync(join(tmpdir(), 'vm-dhcp-download-'));
  server = createServer(({ url }, response) => {
    if (url === '/moved') response.writeHead(302, { location: '/program' }).end();
    else if (url === '/program') response.end(PROGRAM);
    else if (url === '/altered') response.end(`${PROGRAM}echo more\n`);
    else response.writeHead(404).end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  origin = `http://127.0.0.1:${server.address().port}`;
});

afterEach(() => {
  server.close();
  rmSync(directory, { recursive: true });
});

test('a download with the pinned digest can be run', async () => {
  await downloadProgram({ url: `${origin}/moved`, sha256 }, join(directory, 'program'));
  expect(await run([join(directory, 'program')])).toBe('hello\n');
});

test.for([
  ['/altered', /has SHA-256 \w+, not /],
  ['/missing', /could not download .*404/],
])('a download of %s is refused and leaves no file', async ([path, message]) => {
  const download = downloadProgram({ url: origin + path, sha256 }, join(directory, 'program'));
  await expect(download).rejects.toThrow(message);
  expect(readdirSync(directory)).toEqual([]);
});
