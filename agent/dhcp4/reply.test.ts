import protocol from 'dhcp/lib/protocol.js';
import { expect, test } from 'vitest';
import { offlineAgent } from '../../test/wire/rig/offline.ts';
import { buildRequest, readRoutes, uint16 } from '../../test/wire/rig/packets.ts';
import { LEASED, MAC, manyRoutes, ROUTER, samplePool, SERVER } from '../../test/wire/rig/pools.ts';

const offer = (config, question = {}) =>
  offlineAgent(samplePool(config)).ask({ type: 'DISCOVER', mac: MAC, ...question });
const codesOf = (reply) => reply.parts.map(([code]) => code);

test('an independent decoder reads the reply', () => {
  const config = { domainName: 'example.com', ntp: ['10.0.0.1'], mtu: 1450, sendHostname: true };
  const agent = offlineAgent(samplePool(config));
  agent.receive(buildRequest({ type: 'REQUEST', mac: MAC, ciaddr: LEASED, xid: 0xfedcba98 }));
  expect(protocol.parse(agent.sent[0])).toEqual({
    op: 2,
    htype: 1,
    hlen: 6,
    hops: 0,
    xid: 0xfedcba98,
    secs: 0,
    flags: 0,
    ciaddr: LEASED,
    yiaddr: LEASED,
    siaddr: '0.0.0.0',
    giaddr: '0.0.0.0',
    chaddr: 'FA-CF-8E-50-82-FC',
    sname: '',
    file: '',
    magicCookie: 0x63825363,
    options: {
      53: 5,
      54: SERVER,
      51: 300,
      58: 150,
      59: 262,
      1: '255.255.255.0',
      3: [ROUTER],
      6: ['1.1.1.1'],
      12: 'web-1',
      15: 'example.com',
      26: 1450,
      42: ['10.0.0.1'],
    },
  });
});

test('the search list is the example of RFC 3397', () => {
  const { options } = offer({ domainSearch: ['eng.apple.com', 'marketing.apple.com.'] });
  expect(options.get(119).toString('latin1')).toBe(
    '\x03eng\x05apple\x03com\0\x09marketing\xc0\x04',
  );
});

test('each option comes once, however often it is asked for', () => {
  const config = { domainName: 'a.test', mtu: 1400, ntp: ['10.0.0.1'], sendHostname: true };
  const reply = offer(config, { parameters: [42, 3, 12, 15, 42, 12, 200, 1] });
  expect(codesOf(reply).slice(5)).toEqual([1, 3, 6, 42, 12, 15, 26]);
});

test('what the client asked for wins the room', () => {
  const options = [224, 225].map((code) => ({ code, text: 'x'.repeat(200) }));
  expect(codesOf(offer({ options }, { parameters: [225] })).slice(8)).toEqual([225]);
});

test("a reply is never larger than the NIC's or the guest's MTU allows", () => {
  const agent = offlineAgent(samplePool({ routes: manyRoutes(100) }));
  const question = { type: 'DISCOVER', mac: MAC, maxSize: 9000 };
  expect(agent.ask(question).options.has(121)).toBe(true);
  expect(offer({ routes: manyRoutes(100), mtu: 1000 }, question).options.has(121)).toBe(false);
  agent.sender.mtu = 1000;
  expect(agent.ask(question).options.has(121)).toBe(false);
});

test("a pool's own default route replaces the router's", () => {
  const routes = [{ destination: '0.0.0.0/0', gateway: '192.168.48.9' }];
  expect(readRoutes(offer({ routes }).options.get(121))).toEqual(['0.0.0.0/0 via 192.168.48.9']);
});

test('the shortest and the longest lease both encode', () => {
  expect(codesOf(offer({ leaseTime: 1 }))).not.toContain(58);
  expect(
    offer({ leaseTime: 2 ** 40 })
      .options.get(51)
      .toString('hex'),
  ).toBe('ffffffff');
});

const BOOT = { bios: 'bios', uefi: 'uefi', ipxe: 'script' };

test.each([
  ['a client that is not firmware', BOOT, [], ''],
  ['an architecture with no file', BOOT, [[93, uint16(11)]], ''],
  ['firmware with only a vendor class', BOOT, [[60, Buffer.from('PXEClient:Arch:00007')]], 'uefi'],
  ['an option 93 that is cut short', BOOT, [[93, Buffer.of(0)]], ''],
  ['iPXE with a counted user class', BOOT, [[77, Buffer.from('\x04iPXE')]], 'script'],
  [
    'iPXE with no script',
    { bios: 'bios' },
    [
      [93, uint16(0)],
      [77, Buffer.from('iPXE')],
    ],
    'bios',
  ],
])('the boot file of %s', (_, boot, options, file) => {
  expect(offer({ boot }, { options }).file).toBe(file);
});

test('a boot file moves to option 67 at 128 characters', () => {
  const ask = (length) =>
    offer({ boot: { bios: 'x'.repeat(length) } }, { options: [[93, uint16(0)]] });
  expect([ask(127).file.length, ask(127).options.has(67)]).toEqual([127, false]);
  expect([ask(128).file.length, ask(128).options.get(67).length]).toEqual([0, 128]);
});
