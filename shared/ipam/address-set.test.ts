import fc from 'fast-check';
import { expect, test } from 'vitest';
import { AddressSet } from './address-set.ts';
import { IPV4 } from './family.ts';

/** Near both ends of the family, where a step would wrap round. */
const sets = fc.constantFrom(0, 2 ** 32 - 30).chain((base) => {
  const range = fc
    .tuple(fc.nat(24), fc.nat(5))
    .map(([from, length]) => ({ first: base + from, last: base + from + length }));
  return fc.tuple(fc.constant(base), fc.array(range), fc.array(range));
});

const covers = (ranges, ip) => ranges.some(({ first, last }) => first <= ip && ip <= last);

test('a set has just the addresses that a list of them would', () => {
  fc.assert(
    fc.property(sets, ([base, some, others]) => {
      const [a, b] = [new AddressSet(IPV4, some), new AddressSet(IPV4, others)];
      const all = Array.from({ length: 30 }, (_, n) => base + n);
      const inA = all.filter((ip) => covers(some, ip));
      expect([[...a], all.filter((ip) => a.has(ip)), a.size]).toEqual([inA, inA, inA.length]);
      expect([...a.without(b)]).toEqual(inA.filter((ip) => !covers(others, ip)));
      expect([...a.intersection(b)]).toEqual(inA.filter((ip) => covers(others, ip)));
    }),
    { seed: 67, numRuns: 500 },
  );
});

test('a family of wider numbers needs only its own arithmetic', () => {
  const wide = {
    format: (address) => address.toString(16),
    step: (address, by) => address + BigInt(by),
    count: (first, last) => Number(last - first + 1n),
  };
  const subnet = new AddressSet(wide, [{ first: 0n, last: 2n ** 64n - 1n }]);
  expect(String(subnet.without(AddressSet.of(wide, [0n, 2n])))).toBe('1, 3 to ffffffffffffffff');
});
