import { decode } from 'dns-packet';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { offlineDns, query } from '../../test/wire/dns/offline.ts';
import { DB, namedPool, WEB, ZONE } from '../../test/wire/dns/pools.ts';
import { readQuery } from './query.ts';
import { asReplyTo } from './upstream.ts';

const SETTINGS = { seed: 1035, numRuns: Number(process.env.FUZZ_RUNS ?? 300) };

const label = fc.oneof(
  fc.constantFrom('web', 'team-a', 'NS', '101', '0', 'f'),
  fc.stringMatching(/^[\w-]{1,40}$/),
);
const suffix = fc.constantFrom(
  ZONE,
  '48.168.192.in-addr.arpa',
  `${'0.'.repeat(8)}8.4.0.0.0.0.d.f.ip6.arpa`,
  'org',
);
const name = fc
  .tuple(fc.array(label, { maxLength: 4 }), suffix)
  .map((parts) => parts.flat().join('.'));
const type = fc.constantFrom('A', 'AAAA', 'PTR', 'NS', 'SOA', 'ANY', 'TXT');
const option = fc.record({
  code: fc.integer({ min: 100, max: 200 }),
  data: fc.string().map((text) => Buffer.from(text)),
});
const opt = fc.record({
  name: fc.constant('.'),
  type: fc.constant('OPT'),
  udpPayloadSize: fc.integer({ min: 512, max: 65_535 }),
  options: fc.array(option, { maxLength: 3 }),
});
const asked = fc.record({ name, type, additionals: fc.array(opt, { maxLength: 1 }) });
const valid = asked.map(({ name, type, additionals }) => query(name, type, { additionals }));

const damaged = (messages) =>
  fc
    .tuple(
      messages,
      fc.array(fc.tuple(fc.nat(), fc.nat(255)), { maxLength: 4 }),
      fc.option(fc.nat(100), { freq: 2 }),
    )
    .map(([message, edits, length]) => {
      const copy = Buffer.from(message);
      for (const [at, byte] of edits) copy[at % copy.length] = byte;
      return copy.subarray(0, length ?? undefined);
    });
const noise = fc.uint8Array({ maxLength: 1_500, size: 'max' }).map((bytes) => Buffer.from(bytes));

test('what dns-packet writes is read as it was meant', () => {
  const property = fc.property(asked, ({ name, type, additionals }) => {
    expect(readQuery(query(name, type, { additionals }))).toMatchObject({
      name: name.toLowerCase(),
      fault: undefined,
      edns: additionals.length > 0,
      udpBytes: additionals[0]?.udpPayloadSize ?? 512,
    });
  });
  fc.assert(property, SETTINGS);
});

test('any message gets silence or a well-formed reply, with no byte in it left unwritten', async () => {
  const dns = offlineDns(namedPool([WEB, DB], { cidr6: 'fd00:48::/64' }));
  const property = fc.property(
    fc.oneof(valid, damaged(valid), damaged(valid), noise),
    (message) => {
      const reply = dns.receive(message);
      expect(reply === undefined).toBe(message.length < 12 || message[2] >= 0x80);
      if (!reply) return;
      expect(decode(reply)).toMatchObject({ type: 'response', id: message.readUInt16BE() });
      expect(decode.bytes).toBe(reply.length);
      expect(reply.length).toBeLessThanOrEqual(readQuery(message).udpBytes);
    },
  );
  fc.assert(property, SETTINGS);
  expect(dns.lines.length).toBeLessThanOrEqual(5);
});

test("whatever an upstream sends, a client gets nothing or a response with the client's question", () => {
  const sent = readQuery(query('www.example.org'));
  const reply = fc.constant(query('www.example.org', 'A', { id: 9, type: 'response' }));
  const property = fc.property(fc.oneof(damaged(reply), noise), (received) => {
    const passed = asReplyTo(sent, 9, received);
    if (!passed) return;
    expect(passed.readUInt16BE()).toBe(4_660);
    if (passed.length > 12)
      expect(passed.subarray(12, sent.questionEnd)).toEqual(sent.message.subarray(12));
  });
  fc.assert(property, SETTINGS);
});
