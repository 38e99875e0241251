import { expect, test } from 'vitest';
import { mergePatch } from './merge-patch.ts';

test('names only what differs, removes by null, and replaces a list whole', () => {
  const before = { map: { kept: 1, edited: 1, removed: 1 }, list: [1, 2], same: [{ a: 1 }] };
  const after = { map: { kept: 1, edited: 2, added: 1 }, list: [1], same: [{ a: 1 }], empty: [] };
  expect(mergePatch(before, after)).toEqual({
    map: { edited: 2, removed: null, added: 1 },
    list: [1],
    empty: [],
  });
});

test('takes an undefined field for an absent one', () => {
  expect(mergePatch({ a: undefined, b: { c: 1 } }, { b: { c: 1, d: undefined } })).toBeUndefined();
  expect(mergePatch({ a: 1 }, { a: undefined })).toEqual({ a: null });
});
