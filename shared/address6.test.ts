import fc from 'fast-check';
import { SocketAddress } from 'node:net';
import { expect, it } from 'vitest';
import { formatIpv6, formatSubnet6, ipv6, parseIpv6, parseSubnet6 } from './address6.ts';

it.each([
  ['FD00:0048:0:0:0:0:0:0100', 'fd00:48::100'],
  ['fd00:0:0:1:0:0:0:1', 'fd00:0:0:1::1'],
  ['fd00::1:1:1:1:1:1', 'fd00:0:1:1:1:1:1:1'],
  ['fd00::192.168.0.1', 'fd00::c0a8:1'],
  ['fd00::', 'fd00::'],
  ['::', '::'],
  ['::1.2.3.4', '::102:304'],
  ['::ffff:1.2.3.4', '::ffff:102:304'],
  ['::1:2:3:4:5:6:7', '0:1:2:3:4:5:6:7'],
  ['::1:2:3:4:5:1.2.3.4', '0:1:2:3:4:5:102:304'],
])('%s is stored as %s', (given, stored) => {
  expect(formatIpv6(parseIpv6(given))).toBe(stored);
});

it.each(['', 'fe80::1%eth0', '192.168.0.1', 'fd00::1::2', 'fd00::1/64', ' fd00::1', '::010.0.0.1'])(
  '%j is no address',
  (text) => expect(parseIpv6(text)).toBeUndefined(),
);

it('spells each address as the system does, and reads it back', () => {
  const groups = fc.array(fc.constantFrom(0, 0, 1, 0xffff), { minLength: 7, maxLength: 7 });
  fc.assert(
    fc.property(groups, (rest) => {
      const address = [0xfd00, ...rest].map((group) => group.toString(16)).join(':');
      const value = ipv6(rest.reduce((sum, group) => (sum << 16n) | BigInt(group), 0xfd00n));
      expect(parseIpv6(address)).toBe(value);
      expect(formatIpv6(value)).toBe(new SocketAddress({ address, family: 'ipv6' }).address);
    }),
  );
});

it('reads a subnet whose host bits are set', () => {
  const subnet = parseSubnet6('fd00:48::2/64');
  expect(formatSubnet6(subnet)).toBe('fd00:48::/64');
  expect(formatIpv6(subnet.last)).toBe('fd00:48::ffff:ffff:ffff:ffff');
  expect(parseSubnet6('fd00::/129')).toBeUndefined();
});
