import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { ApiContact } from '../pool/source.ts';
import { permissionsOf } from './permissions.ts';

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
  const permissions = permissionsOf(role, contact, { peerServes: () => true });
  expect(Object.keys(permissions).filter((key) => permissions[key])).toEqual(expected);
});

test('a replica is stale until its first contact', () => {
  expect(permissionsOf('owner', new ApiContact())).toMatchObject({ mayNak: false, defers: true });
});

test('a standby that has long been stale serves on while no replica has the address', () => {
  const contact = new ApiContact();
  vi.advanceTimersByTime(86_400_000);
  const permissions = permissionsOf('standby', contact, { peerServes: () => false });
  expect(permissions).toMatchObject({ silent: false, defers: true });
});
