import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseIpv4 } from '../../shared/address.ts';
import { offlineAgent } from '../../test/wire/rig/offline.ts';
import * as packets from '../../test/wire/rig/packets.ts';
import { LEASED, MAC, ROUTER, samplePool } from '../../test/wire/rig/pools.ts';
import { encodeOption } from './options.ts';
import { valueOf } from './received-options.ts';
import { decodeRequest, MALFORMATIONS } from './request.ts';

const { buildRequest, parseReply, readRoutes, readSearchList } = packets;
const SETTINGS = { seed: 2131, numRuns: Number(process.env.FUZZ_RUNS ?? 300) };

const bytes = (maxLength, minLength = 0) =>
  fc.uint8Array({ minLength, maxLength, size: 'max' }).map((array) => Buffer.from(array));
const address = fc.ipV4().filter((text) => text !== '0.0.0.0');
const maybe = (arbitrary) => fc.option(arbitrary, { nil: undefined });
const plainCode = fc.integer({ min: 1, max: 254 }).filter((code) => code < 50 || code > 57);
const type = fc.constantFrom('DISCOVER', 'REQUEST', 'DECLINE', 'RELEASE', 'INFORM');

test('a request survives encoding and decoding', () => {
  const question = fc.record({
    type,
    mac: bytes(6, 6).map((mac) => mac.toString('hex')),
    xid: fc.nat(2 ** 32 - 1),
    broadcast: fc.boolean(),
    ciaddr: maybe(address),
    giaddr: maybe(address),
    requested: maybe(address),
    server: maybe(address),
    maxSize: maybe(fc.nat(65_535)),
    options: fc.array(fc.tuple(plainCode, bytes(255))),
  });
  const roundTrip = fc.property(question, (asked) => {
    const request = decodeRequest(buildRequest(asked));
    const ip = (text) => text && parseIpv4(text);
    expect(request).toMatchObject({
      type: asked.type,
      broadcast: asked.broadcast,
      maxSize: asked.maxSize,
      chaddr: Number.parseInt(asked.mac, 16),
      ciaddr: ip(asked.ciaddr),
      giaddr: ip(asked.giaddr),
      requestedAddress: ip(asked.requested),
      serverId: ip(asked.server),
    });
    for (const [code] of asked.options) {
      const parts = asked.options.filter(([other]) => other === code).map(([, value]) => value);
      expect(valueOf(request.options, code).equals(Buffer.concat(parts))).toBe(true);
    }
  });
  fc.assert(roundTrip, SETTINGS);
});

test('an option of any length survives splitting and joining', () => {
  const start = buildRequest({ type: 'DISCOVER', mac: MAC }).subarray(0, -1);
  const roundTrip = fc.property(plainCode, bytes(1024), (code, value) => {
    const packet = Buffer.concat([start, encodeOption(code, value).bytes]);
    expect(valueOf(decodeRequest(packet).options, code).equals(value)).toBe(true);
    expect(packet.length - start.length - value.length).toBe(
      2 * Math.ceil(value.length / 255 || 1),
    );
  });
  fc.assert(roundTrip, SETTINGS);
});

test('no packet makes the agent throw: each is answered properly, or dropped with a reason', async () => {
  const boot = { bios: 'b'.repeat(200), uefiHttp: 'http://x/y', ipxe: 'script' };
  const agent = offlineAgent(samplePool({ boot, sendHostname: true }));
  const known = fc.constantFrom(0, 12, 50, 52, 53, 54, 55, 57, 60, 61, 77, 82, 93);
  const part = fc.tuple(fc.oneof(known, plainCode), fc.oneof(bytes(4), bytes(255)));
  const valid = fc
    .record({ type, options: fc.array(part, { maxLength: 6 }) })
    .map((asked) => buildRequest({ ...asked, mac: MAC, xid: 1, ciaddr: LEASED }));
  const damaged = fc
    .tuple(valid, fc.array(fc.tuple(fc.nat(), fc.nat(255))), maybe(fc.nat()))
    .map(([packet, changes, cut]) => {
      const copy = Buffer.from(packet);
      for (const [at, value] of changes) copy[at % copy.length] = value;
      return copy.subarray(0, cut && cut % copy.length);
    });

  const sum = (values) => [...values].reduce((a, b) => a + b, 0);
  const seen = new Set();
  const accounted = fc.asyncProperty(fc.oneof(valid, damaged, bytes(600)), async (packet) => {
    const droppedBefore = sum(agent.traffic.dropped.values());
    agent.receive(packet);
    // A NAK waits for the ledger to be confirmed.
    await agent.source.confirm();
    const dropped = sum(agent.traffic.dropped.values()) - droppedBefore;
    const replies = agent.sent.splice(0).map(parseReply);
    const request = decodeRequest(packet);
    seen.add(replies[0]?.type ?? request.type ?? request);
    if (['DECLINE', 'RELEASE'].includes(request.type)) expect(replies).toEqual([]);
    else expect(dropped + replies.length).toBe(1);
    for (const { yiaddr, mac, size, xid } of replies) {
      expect(xid).toBe(packet.readUInt32BE(4));
      expect([LEASED, '0.0.0.0']).toContain(yiaddr);
      expect(mac).toBe(MAC);
      expect(size).toBeLessThanOrEqual(Math.max(576, Math.min(request.maxSize ?? 0, 1500)) - 28);
    }
  });
  await fc.assert(accounted, { ...SETTINGS, numRuns: SETTINGS.numRuns * 10 });
  expect([...seen]).toEqual(expect.arrayContaining(['OFFER', 'ACK', ...MALFORMATIONS]));
});

test('whatever the pool, a reply fits, keeps the essentials, and has only whole options', () => {
  const label = fc.stringMatching(/^[a-c]{1,20}$/);
  const route = fc
    .tuple(fc.nat(2 ** 32 - 1), fc.integer({ min: 1, max: 32 }))
    .map(([ip, length]) => {
      const network = Buffer.alloc(4);
      network.writeUInt32BE(ip - (ip % 2 ** (32 - length)));
      return { destination: `${network.join('.')}/${length}`, gateway: '192.168.48.9' };
    });
  const config = fc.record({
    routes: fc.array(route, { minLength: 1, maxLength: 128, size: 'max' }),
    domainSearch: fc.array(
      fc.array(label, { minLength: 1, maxLength: 4 }).map((labels) => labels.join('.')),
      { minLength: 1, maxLength: 20, size: 'max' },
    ),
    options: bytes(700).map((value) => [{ code: 224, hex: value.toString('hex') }]),
  });
  const question = fc.record({
    maxSize: fc.nat(2_000),
    parameters: fc.shuffledSubarray([1, 3, 119, 121, 224, 249]),
    options: fc.tuple(
      fc.tuple(fc.constant(61), bytes(40, 1)),
      fc.tuple(fc.constant(82), bytes(99, 1)),
    ),
  });

  const whole = fc.property(config, question, (pool, asked) => {
    const agent = offlineAgent(samplePool(pool));
    const { size, parts, options } = agent.ask({ ...asked, type: 'DISCOVER', mac: MAC });
    expect(size).toBeGreaterThanOrEqual(300);
    expect(size).toBeLessThanOrEqual(Math.max(576, Math.min(asked.maxSize, 1500)) - 28);
    expect([...options.keys()].slice(0, 9)).toEqual([53, 54, 51, 58, 59, 1, 3, 6, 61]);
    expect(parts.at(-1)).toEqual(asked.options[1]);

    const routes = pool.routes.map(({ destination, gateway }) => `${destination} via ${gateway}`);
    for (const code of [121, 249].filter((each) => options.has(each))) {
      const read = parts.flatMap(([each, value]) => (each === code ? readRoutes(value) : []));
      expect(read).toEqual([...routes, `0.0.0.0/0 via ${ROUTER}`]);
    }
    if (options.has(119)) expect(readSearchList(options.get(119))).toEqual(pool.domainSearch);
    if (options.has(224)) expect(options.get(224).toString('hex')).toBe(pool.options[0].hex);
    const wanted = [119, 121, 224, ...asked.parameters];
    expect(agent.lines).toHaveLength(wanted.every((code) => options.has(code)) ? 0 : 1);
  });
  fc.assert(whole, SETTINGS);
});
