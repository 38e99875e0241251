import { afterEach, beforeEach, expect, onTestFinished, test, vi } from 'vitest';
import { parseEntry } from './neighbour-table.ts';
import { MAX_PROBES, MAX_WAITING, Neighbours } from './neighbours.ts';

const [GUEST, OTHER] = [0x02_00_00_00_00_01, 0x02_00_00_00_00_02];
const ADDRESS = 'fe80::1';

beforeEach(() => void vi.useFakeTimers());
afterEach(() => vi.useRealTimers());

/** `hosts` has the MAC that answers for each address. The kernel asks only if it has no entry. */
async function onLink(hosts, permanent = []) {
  const table = new Map();
  const seen = { known: [], failures: [], sweeps: 0, mostEntries: 0 };
  const learn = (address, mac) => {
    table.set(address, mac);
    seen.mostEntries = Math.max(seen.mostEntries, table.size);
    setTimeout(() => neighbours.entryChanged({ address, mac, kind: 'learnt' }), 1);
  };
  const neighbours = new Neighbours({
    probe: (address) => table.has(address) || learn(address, hosts[address]),
    async empty() {
      seen.sweeps++;
      table.clear();
      return permanent;
    },
    hasLease: (mac) => mac === GUEST,
    onKnown: (message, { mac }) => seen.known.push([message, mac]),
    onFailure: (reason) => seen.failures.push(reason),
  });
  const stop = new AbortController();
  onTestFinished(() => stop.abort());
  void neighbours.run(stop.signal);
  await vi.advanceTimersByTimeAsync(1_000);
  const ask = async (message, waitMs = 5, address = ADDRESS) => {
    neighbours.identify(address, message);
    await vi.advanceTimersByTimeAsync(waitMs);
  };
  return { neighbours, table, seen, learn, ask };
}

test('messages wait for one look-up, whose entry is then deleted, and an idle link costs nothing', async () => {
  const { neighbours, table, seen, ask } = await onLink({ [ADDRESS]: GUEST });
  neighbours.identify(ADDRESS, 'first');
  await ask('second');
  neighbours.identify(ADDRESS, 'third');
  expect(seen.known).toEqual(['first', 'second', 'third'].map((message) => [message, GUEST]));
  await vi.advanceTimersByTimeAsync(600_000);
  expect(table.size).toBe(0);
  expect(seen.sweeps).toBe(2);
});

test("an address that another host answered for is its owner's again a second later", async () => {
  const hosts = { [ADDRESS]: OTHER };
  const { seen, ask } = await onLink(hosts);
  await ask('forged', 1_000);
  hosts[ADDRESS] = GUEST;
  await ask('real');
  expect(seen.known.at(-1)).toEqual(['real', GUEST]);
});

test('an entry that was not asked for is not believed, and neither is a change of one that was', async () => {
  const { seen, learn, ask } = await onLink({ [ADDRESS]: GUEST });
  for (const message of ['first', 'second']) {
    learn(ADDRESS, OTHER);
    await vi.advanceTimersByTimeAsync(5);
    await ask(message, 150);
  }
  expect(seen.known).toEqual([
    ['first', GUEST],
    ['second', GUEST],
  ]);
});

test('a look-up with no answer is tried again, and given up in the end', async () => {
  const hosts = {};
  const { seen, ask } = await onLink(hosts);
  await ask('lost', 4_000);
  await ask('late');
  hosts[ADDRESS] = GUEST;
  await vi.advanceTimersByTimeAsync(1_000);
  expect(seen).toMatchObject({ failures: ['no_neighbour'], known: [['late', GUEST]] });
});

test('a thousand guests that boot at once are all found, a few at a time', async () => {
  const addresses = Array.from({ length: 1_000 }, (_, i) => `fe80::1:${i}`);
  const { neighbours, seen } = await onLink(
    Object.fromEntries(addresses.map((each) => [each, OTHER])),
  );
  for (const address of addresses) neighbours.identify(address, address);
  await vi.advanceTimersByTimeAsync(500);
  expect(seen.known).toHaveLength(1_000);
  expect(seen.mostEntries).toBe(MAX_PROBES);
});

test('in a flood from made-up addresses, a guest that has been served goes first', async () => {
  const { neighbours, seen, ask } = await onLink({ [ADDRESS]: GUEST });
  await ask('before', 1_000);
  for (let i = 0; i < 3 * MAX_WAITING; i++) neighbours.identify(`fe80::bad:${i}`, 'flood');
  expect(seen.failures).toEqual(Array(2 * MAX_WAITING).fill('overloaded'));
  await ask('during', 110);
  expect(seen.known.at(-1)).toEqual(['during', GUEST]);
  expect(seen.mostEntries).toBe(MAX_PROBES);
});

test('a permanent entry needs no look-up, and an address that is not link-local gets none', async () => {
  const { table, seen, ask } = await onLink({}, [
    { address: ADDRESS, mac: GUEST, kind: 'permanent' },
  ]);
  await ask('known');
  await ask('routed', 5, 'fd00:48::1');
  expect(seen).toMatchObject({ known: [['known', GUEST]], failures: ['not_link_local'] });
  expect(table.size).toBe(0);
});

test.for([
  ['fe80::1 lladdr 02:00:00:00:00:01 router REACHABLE ', { mac: GUEST, kind: 'learnt' }],
  ['fe80::1 dev eth1 lladdr 02:00:00:00:00:01 PERMANENT', { mac: GUEST, kind: 'permanent' }],
  ['fe80::1 lladdr 02:00:00:00:00:01 NOARP', { mac: undefined, kind: 'learnt' }],
  ['fe80::1  FAILED ', { mac: undefined, kind: 'learnt' }],
  ['Deleted fe80::1 lladdr 02:00:00:00:00:01 STALE', { mac: undefined, kind: 'deleted' }],
  ['ff02::1:2 lladdr 33:33:00:01:00:02 NOARP', undefined],
])('reads "%s"', ([line, entry]) => {
  expect(parseEntry(line)).toEqual(entry && { address: ADDRESS, ...entry });
});
