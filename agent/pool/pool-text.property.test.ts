// Damaged pool files, read as the agent reads them.
import fc from 'fast-check';
import { dump } from 'js-yaml';
import { expect, test } from 'vitest';
import { InputError } from '../../shared/errors.ts';
import { offlineAgent } from '../../test/wire/rig/offline.ts';
import { MAC, manyRoutes, samplePool } from '../../test/wire/rig/pools.ts';
import { parsePoolText } from './pool-text.ts';

const SETTINGS = { seed: 1123, numRuns: Number(process.env.FUZZ_RUNS ?? 300) };
const POOL = samplePool({
  pool: { start: '192.168.48.100', exclude: ['192.168.48.150'] },
  domainSearch: ['example.com'],
  routes: manyRoutes(2),
  options: [
    { code: 224, hex: '01' },
    { code: 225, ips: ['10.0.0.1'] },
  ],
  boot: { bios: 'pxelinux.0' },
  sendHostname: true,
});

/** Either it is refused in one line, or it is served without a fault. */
async function expectServedOrRefused(text) {
  const pool = await parsePoolText(text).catch((error) => {
    expect(error).toBeInstanceOf(InputError);
    expect(error.message).toMatch(/^[^\n]{1,400}$/);
  });
  if (pool) offlineAgent(pool).ask({ type: 'DISCOVER', mac: MAC });
}

const SYNTAX = [
  '&a ',
  '*a ',
  '<<: ',
  '? ',
  '- ',
  ': ',
  '[',
  ']',
  '{',
  '}',
  '"',
  "'",
  '|',
  '#',
  '\n',
  '\t',
  '\0',
  '---\n',
  '%YAML ',
  '!!map ',
  '!!seq ',
  '!x ',
  '__proto__',
  '~',
  '.inf',
  '0x',
  '['.repeat(5_000),
];
const edit = fc.record({
  at: fc.nat(),
  cut: fc.nat(12),
  put: fc.oneof(fc.constantFrom(...SYNTAX), fc.string({ unit: 'binary', maxLength: 4 })),
});

test('no damage to its text makes the reader fail in any other way than a refusal', async () => {
  const texts = fc.constantFrom(dump(POOL), dump(POOL, { flowLevel: 2 }), JSON.stringify(POOL));
  const apply = (text, { at, cut, put }) =>
    text.slice(0, at % text.length) + put + text.slice((at % text.length) + cut);
  const property = fc.asyncProperty(texts, fc.array(edit, { maxLength: 4 }), (text, edits) =>
    expectServedOrRefused(edits.reduce(apply, text)),
  );
  await fc.assert(property, SETTINGS);
});

const pathsIn = (value, path = []) =>
  typeof value === 'object'
    ? Object.keys(value).flatMap((key) => [[...path, key], ...pathsIn(value[key], [...path, key])])
    : [];

test('nor does any value in any field', async () => {
  const deep = `${'['.repeat(20_000)}${']'.repeat(20_000)}`;
  const values = fc.oneof(
    { weight: 50, arbitrary: fc.json() },
    fc.constant(deep),
    fc.constant(`{"${'k'.repeat(9_000)}":1}`),
  );
  const property = fc.asyncProperty(fc.constantFrom(...pathsIn(POOL)), values, (path, value) => {
    const pool = structuredClone(POOL);
    path.slice(0, -1).reduce((parent, key) => parent[key], pool)[path.at(-1)] = 'HERE';
    return expectServedOrRefused(JSON.stringify(pool).replace('"HERE"', () => value));
  });
  await fc.assert(property, SETTINGS);
}, 60_000);
