import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { parse } from 'yaml';
import { attempt, run } from '../../lab/index.ts';
import { argv } from '../../lab/system/argv.ts';
import manifest from '../../package.json' with { type: 'json' };

const { version } = manifest;
const SITE = 'https://git.example/team/vm-dhcp';

const packageChart = (tagged, out) =>
  attempt(argv`
    ${process.execPath} --import tsx .github/package-chart.ts
    ${tagged} images.example/team ${SITE} ${out}`);

it('actionlint finds no fault in the workflows', async () => {
  const files = argv`.github/workflows/ci.yaml .github/workflows/release.yaml`;
  expect(await attempt(['actionlint', ...files])).toMatchObject({ code: 0, stdout: '' });
});

it('the released chart names the released images, and has a repository index', async () => {
  const out = mkdtempSync(join(tmpdir(), 'vm-dhcp-release-'));
  onTestFinished(() => rmSync(out, { recursive: true }));
  expect(await packageChart(version, out)).toMatchObject({ code: 0 });

  const archive = `harvester-vm-dhcp-controller-${version}.tgz`;
  const rendered = await run(
    argv`helm template x ${join(out, archive)} --set prometheusRule.enabled=true`,
  );
  expect(rendered).toContain(`images.example/team/vm-dhcp-controller:${version}`);
  expect(rendered).toContain(`images.example/team/vm-dhcp-agent:${version}`);
  expect(rendered).toContain(`${SITE}/blob/v${version}/docs/troubleshooting.md#`);
  expect(parse(readFileSync(join(out, 'index.yaml'), 'utf8')).entries).toMatchObject({
    'harvester-vm-dhcp-controller': [
      { urls: [`${SITE}/releases/download/v${version}/${archive}`] },
    ],
  });
  expect(parse(readFileSync(join(out, 'addon.yaml'), 'utf8')).spec).toMatchObject({
    repo: `${SITE}/releases/download/v${version}`,
    version,
  });
  await expect(
    run(argv`helm template x ${join(out, archive)} --set image.tag=v1.5.0`),
  ).rejects.toThrow('is a version of the Go controller');
});

it('a tag that disagrees with package.json is not released', async () => {
  expect(await packageChart('99.0.0', '/nowhere')).toMatchObject({
    code: 1,
    stderr: `package-chart: the tag says 99.0.0, and package.json says ${version}\n`,
  });
});
