// The dashboard and the alerts against what the running programs expose.
import { readFileSync } from 'node:fs';
import { beforeAll, expect, it } from 'vitest';
import { parse } from 'yaml';
import { attempt, bootGuest } from '../../lab/index.ts';
import { sharedLab } from '../../lab/testing.ts';
import { startServedPool, WEB_MAC } from './plugin-rig.ts';

const lab = sharedLab();
const dashboard = JSON.parse(readFileSync('chart/files/dashboard.json', 'utf8'));
const alerts = parse(readFileSync('chart/files/alerts.yaml', 'utf8')).groups[0].rules;
let scrapes;

beforeAll(async () => {
  const { vlan, controllerUrl, agents } = await startServedPool(lab);
  await bootGuest(lab, { vlan, mac: WEB_MAC });
  const scrape = async (url) => (await fetch(`${url}/metrics`)).text();
  scrapes = { controller: await scrape(controllerUrl), agent: await scrape(agents[0]) };
});

/** The scraped series, with the `pod` label that Prometheus adds, each growing from its value. */
const series = () =>
  Object.entries(scrapes).flatMap(([pod, text]) =>
    [...text.matchAll(/^(vmdhcp\w+)(?:\{(.*)\})? (\S+)$/gm)].map(
      ([, name, labels = '', value]) => ({
        series: `${name}{pod="${pod}",${labels}}`,
        values: `${value}+1x10`,
      }),
    ),
  );

/** Has Prometheus's own engine show that each query finds series which carry its labels. */
async function expectResults(queries) {
  const checks = queries.flatMap(({ expr, text }) => {
    const labels = [...text.matchAll(/\{\{ ?(?:\$labels\.)?(\w+) ?\}\}/g)].map(([, name]) => name);
    return [expr, ...labels.map((label) => `(${expr}) unless on (${label}) vector(1)`)];
  });
  const promql_expr_test = checks.map((expr) => ({
    expr: `count(${expr}) > bool 0`,
    eval_time: '10m',
    exp_samples: [{ labels: '{}', value: 1 }],
  }));
  const tests = [{ interval: '1m', input_series: series(), promql_expr_test }];
  const file = lab.file('queries.yaml', JSON.stringify({ tests }));
  const { code, stdout, stderr } = await attempt(['promtool', 'test', 'rules', file]);
  expect(code, stdout + stderr).toBe(0);
}

it.each(['controller', 'agent'])("promtool finds no fault in the %s's metrics", async (program) => {
  expect(scrapes[program]).toContain(`vmdhcp${program}_`);
  const { code, stderr } = await attempt(['promtool', 'check', 'metrics'], {
    input: scrapes[program],
  });
  expect([code, stderr]).toEqual([0, '']);
});

it('every dashboard query finds series, with the labels that its legend shows', async () => {
  const [, metric, label] = /label_values\((\w+), (\w+)\)/.exec(dashboard.templating.list[1].query);
  const targets = dashboard.panels.flatMap((panel) => panel.targets);
  await expectResults([
    { expr: metric, text: `{{${label}}}` },
    ...targets.map(({ expr, legendFormat }) => ({
      expr: expr.replaceAll('$__rate_interval', '5m').replaceAll('$ippool', 'default/net-48'),
      text: legendFormat,
    })),
  ]);
});

it('every alert reads metrics that exist, with the labels that its summary shows', async () => {
  await expectResults(
    alerts.flatMap(({ expr, annotations }) =>
      expr.match(/vmdhcp\w+/g).map((metric) => ({ expr: metric, text: annotations.summary })),
    ),
  );
});

it('the check fails for a metric or a label that does not exist', async () => {
  await expect(expectResults([{ expr: 'vmdhcpagent_lease', text: '' }])).rejects.toThrow();
  await expect(expectResults([{ expr: 'vmdhcpagent_leases', text: '{{pool}}' }])).rejects.toThrow();
});

it('the manual lists exactly the metrics that exist', () => {
  const exposed = Object.values(scrapes)
    .join('')
    .match(/(?<=^# TYPE )vmdhcp\w+/gm);
  const documented = readFileSync('docs/monitoring.md', 'utf8').match(/(?<=^\| `)vmdhcp\w+/gm);
  expect(new Set(documented)).toEqual(new Set(exposed));
});
