import { expect, test } from 'vitest';
import { ipv6ProblemOn } from './link-local.ts';

const listed = (flags, nic = 'eth1') =>
  `fe800000000000000000000000000001 03 40 20 ${flags}     ${nic}\n`;

test.for([
  [listed('80'), '0', undefined],
  [undefined, undefined, { message: "the node's kernel has no IPv6", temporary: false }],
  [
    listed('80', 'eth0'),
    '1',
    { message: expect.stringContaining('disable_ipv6 is 1'), temporary: false },
  ],
  ['', undefined, { message: expect.stringContaining('MTU'), temporary: false }],
  [listed('c8'), '0', { message: expect.stringContaining('another host'), temporary: false }],
  [listed('c0'), '0', { message: expect.stringContaining('no usable'), temporary: true }],
])('tells why a NIC cannot send, in case %#', ([addresses, disabled, problem]) => {
  const read = (path) => (path === '/proc/net/if_inet6' ? addresses : disabled);
  expect(ipv6ProblemOn('eth1', read)).toEqual(problem);
});
