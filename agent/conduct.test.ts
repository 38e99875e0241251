import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { ApiContact, conductOf } from './conduct.ts';

beforeEach(() => vi.useFakeTimers());
afterEach(() => vi.useRealTimers());

test.each([
  ['owner', 30, ['mayUnicast', 'mayNak']],
  ['owner', 31, ['mayUnicast', 'defers']],
  ['owner', 86_400, ['mayUnicast', 'defers']],
  ['standby', 30, []],
  ['standby', 330, ['defers']],
  ['standby', 331, ['silent']],
  ['idle', 0, ['silent']],
])('the %s, %i s after its last contact: %j', (role, seconds, expected) => {
  const contact = new ApiContact();
  contact.renew();
  vi.advanceTimersByTime(seconds * 1_000);
  const conduct = conductOf(role, contact);
  expect(Object.keys(conduct).filter((key) => conduct[key])).toEqual(expected);
});

test('a replica is stale until its first contact', () => {
  expect(conductOf('owner', new ApiContact())).toMatchObject({ mayNak: false, defers: true });
});
