import { readdirSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { customResourceDefinitions } from './crd.ts';

test('chart/crds matches the schemas; `npm run crds` brings it up to date', () => {
  const files = readdirSync('chart/crds').sort();
  const shipped = files.map((file) => parse(readFileSync(`chart/crds/${file}`, 'utf8')));
  const byName = (crds) => new Map(crds.map((crd) => [crd.metadata.name, crd]));
  expect(byName(shipped)).toEqual(byName(customResourceDefinitions()));
});
