import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, it, onTestFinished, vi } from 'vitest';
import { TOOLS } from './catalog.ts';
import { isPresent } from './install.ts';

it.each([
  ['helm', 'version.BuildInfo{Version:"v3.16.3", GoVersion:"go1.22.7"}', false],
  ['helm', 'version.BuildInfo{Version:"v4.0.1", GoVersion:"go1.25.3"}', true],
  ['kubectl', 'Client Version: v1.31.3', false],
  ['kubectl', 'Client Version: v1.35.0', true],
  ['etcd', 'etcd Version: 3.3.25', false],
  ['etcd', '', false],
])('a %s on PATH that says %j is used: %s', (program, answer, used) => {
  const directory = mkdtempSync(join(tmpdir(), 'vm-dhcp-path-'));
  onTestFinished(() => {
    vi.unstubAllEnvs();
    rmSync(directory, { recursive: true });
  });
  writeFileSync(join(directory, program), `#!/bin/sh\necho '${answer}'\n`, { mode: 0o755 });
  vi.stubEnv('PATH', directory);
  expect(isPresent(TOOLS.api.find(({ provides }) => provides.includes(program)))).toBe(used);
});
