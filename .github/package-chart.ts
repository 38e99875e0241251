// Packages the chart for a release, with its image and runbook addresses filled in. The index makes
// the release's download folder a Helm repository, which is what a Harvester Addon can point at.
// Usage: tsx .github/package-chart.ts VERSION IMAGE_PREFIX REPOSITORY_URL OUT_DIR
import { execFileSync } from 'node:child_process';
import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseDocument } from 'yaml';
import manifest from '../package.json' with { type: 'json' };

function refuse(message: string): never {
  console.error(`package-chart: ${message}`);
  process.exit(1);
}

const [version, images, site, out] = process.argv.slice(2);
if (!version || !images || !site || !out)
  refuse('give VERSION IMAGE_PREFIX REPOSITORY_URL OUT_DIR');
if (version !== manifest.version) {
  refuse(`the tag says ${version}, and package.json says ${manifest.version}`);
}

const chart = mkdtempSync(join(tmpdir(), 'vm-dhcp-chart-'));
try {
  cpSync('chart', chart, { recursive: true });
  const valuesFile = join(chart, 'values.yaml');
  const values = parseDocument(readFileSync(valuesFile, 'utf8'));
  values.setIn(['image', 'repository'], `${images}/vm-dhcp-controller`);
  values.setIn(['agent', 'image', 'repository'], `${images}/vm-dhcp-agent`);
  values.setIn(
    ['prometheusRule', 'runbookUrl'],
    `${site}/blob/v${version}/docs/troubleshooting.md`,
  );
  writeFileSync(valuesFile, values.toString());

  const helm = (...args: string[]) => execFileSync('helm', args, { stdio: 'inherit' });
  helm('package', chart, '--version', version, '--app-version', version, '--destination', out);
  helm('repo', 'index', out, '--url', `${site}/releases/download/v${version}`);
} finally {
  rmSync(chart, { recursive: true });
}
