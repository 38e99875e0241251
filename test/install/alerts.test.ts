import { readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { parse } from 'yaml';
import { attempt } from '../../lab/index.ts';

const RULE_TESTS = 'test/install/alerts.promtool.yaml';
const { rules } = parse(readFileSync('chart/files/alerts.yaml', 'utf8')).groups[0];

it('the alert rules pass their promtool tests', async () => {
  const { code, stdout, stderr } = await attempt(['promtool', 'test', 'rules', RULE_TESTS]);
  expect(code, stdout + stderr).toBe(0);
});

it.each(rules)('$alert is tested, and links to a section that exists', ({ alert, annotations }) => {
  expect(readFileSync(RULE_TESTS, 'utf8')).toContain(`alertname: ${alert}`);
  const [page, anchor] = annotations.runbook_url.split('#');
  const headings = readFileSync(page, 'utf8').match(/(?<=^## ).*/gm);
  expect(
    headings.map((heading) => heading.toLowerCase().replaceAll(' ', '-').replace("'", '')),
  ).toContain(anchor);
});
