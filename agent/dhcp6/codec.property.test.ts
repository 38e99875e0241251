import fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import { buildMessage, TYPE } from '../../lab/network/dhcp6-messages.ts';
import { dualPool, LEASED6 } from '../../test/wire/rig/ipv6.ts';
import { offlineAgent6 } from '../../test/wire/rig/offline6.ts';
import { serverDuid } from './options.ts';
import { MALFORMATIONS } from './request.ts';

const SETTINGS = { seed: 9915, numRuns: Number(process.env.FUZZ_RUNS ?? 300) };
const POOL = dualPool({ domainSearch: ['example.com'], ntp: ['fd00:48::123', 'time.example.com'] });
const SERVER = Buffer.from(serverDuid('default/net-48')).toString('hex');

const bytes = (maxLength, minLength = 0) =>
  fc.uint8Array({ minLength, maxLength, size: 'max' }).map((array) => Buffer.from(array));
const ia = fc.record({
  id: fc.nat(2 ** 32 - 1),
  prefix: fc.boolean(),
  addresses: fc.array(fc.oneof(fc.constant(LEASED6), fc.ipV6()), { maxLength: 3 }),
});
const question = fc
  .record({
    type: fc.constantFrom('solicit', 'request', 'renew', 'rebind'),
    xid: fc.nat(2 ** 24 - 1),
    client: bytes(130, 3).map((duid) => duid.toString('hex')),
    ias: fc.uniqueArray(ia, { selector: ({ id }) => id, maxLength: 5 }),
    rapid: fc.boolean(),
    wanted: fc.array(fc.nat(60)),
    options: fc.array(fc.tuple(fc.integer({ min: 26, max: 65_535 }), bytes(40))),
  })
  .map((asked) => ({
    ...asked,
    server: ['request', 'renew'].includes(asked.type) ? SERVER : undefined,
  }));

const agent = offlineAgent6(POOL);
vi.useFakeTimers({ toFake: ['performance'] });

/** The rig's own parser throws at a reply whose lengths do not add up. */
async function repliesTo(packet) {
  agent.sent.length = 0;
  // Time passes, so that the limit on a guest's rate plays no part.
  vi.advanceTimersByTime(10);
  const fault = agent.receive(packet);
  await Promise.resolve();
  const given = agent.sent.flatMap(({ ias }) => ias.flatMap(({ addresses }) => addresses));
  const valid = given.filter((each) => each.valid > 0).map(({ address }) => address);
  expect([[], [LEASED6]]).toContainEqual(valid);
  return { fault, replies: agent.sent };
}

test("a valid message gets one reply, with an answer for each IA and no address but the MAC's", async () => {
  const answered = fc.asyncProperty(question, async (asked) => {
    const { xid, client, ias } = asked;
    const { replies } = await repliesTo(buildMessage(asked));
    expect(replies).toMatchObject([
      { xid, client, server: SERVER, ias: ias.map(({ id, prefix }) => ({ id, prefix })) },
    ]);
    for (const { status, addresses } of replies[0].ias) {
      expect(status === undefined).toBe(addresses.some(({ valid }) => valid > 0));
    }
  });
  await fc.assert(answered, SETTINGS);
});

test('a damaged message is dropped with a reason, or answered soundly', async () => {
  const damage = fc.array(fc.tuple(fc.nat(), fc.oneof(fc.nat(32), fc.nat(255))), { maxLength: 4 });
  const type = fc.constantFrom(...Object.values(TYPE));
  const survives = fc.asyncProperty(
    question,
    type,
    damage,
    fc.option(fc.nat(300)),
    async (asked, code, changes, cut) => {
      const packet = buildMessage(asked);
      packet[0] = code;
      for (const [at, value] of changes) packet[at % packet.length] = value;
      const { fault, replies } = await repliesTo(packet.subarray(0, cut ?? undefined));
      expect([undefined, ...MALFORMATIONS]).toContain(fault);
      expect(replies.length).toBeLessThanOrEqual(fault ? 0 : 1);
    },
  );
  await fc.assert(survives, SETTINGS);
});
