import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { MOST_ACKS_REPORTED, MOST_REPORTED } from '../../shared/agent-report.ts';
import { offlineAgent } from '../../test/wire/rig/offline.ts';
import { ipBytes } from '../../test/wire/rig/packets.ts';
import {
  LEASED,
  MAC,
  manyLeases,
  samplePool,
  SERVER,
  STRANGER,
} from '../../test/wire/rig/pools.ts';

beforeEach(() => vi.useFakeTimers());
afterEach(() => vi.useRealTimers());

const OTHER = '192.168.48.9';
const MOVED = '192.168.48.120';
const request = (fields) => ({ type: 'REQUEST', mac: MAC, requested: LEASED, ...fields });

test('another server counts once it wins a guest of ours, until our next ACK or for an hour', () => {
  const agent = offlineAgent(samplePool());
  agent.ask(request({ mac: STRANGER, server: OTHER }));
  expect(agent.report().otherServers).toEqual([]);
  agent.ask(request({ server: OTHER }));
  vi.advanceTimersByTime(5_000);
  expect(agent.report().otherServers).toEqual([{ server: OTHER, mac: MAC, msAgo: 5_000 }]);
  agent.ask(request({ server: SERVER }));
  expect(agent.report().otherServers).toEqual([]);
  agent.ask(request({ server: OTHER }));
  vi.advanceTimersByTime(3_600_001);
  expect(agent.report().otherServers).toEqual([]);
});

test('a former serverIP is no other server, and a guest that names it is told the new one', () => {
  const edited = samplePool({ serverIP: '192.168.48.3' });
  const running = offlineAgent(samplePool());
  running.update(edited);
  const retired = [{ ip: SERVER, role: 'serverIP', time: '' }];
  const restarted = offlineAgent({
    ...edited,
    status: { ...edited.status, ipv4: { ...edited.status.ipv4, retired } },
  });
  for (const agent of [running, restarted]) {
    const { type, options } = agent.ask(request({ server: SERVER }));
    expect([type, options.get(54)]).toEqual(['ACK', ipBytes('192.168.48.3')]);
    expect(agent.report().otherServers).toEqual([]);
  }
  vi.advanceTimersByTime(300_000);
  expect(running.ask(request({ server: SERVER }))).toBeUndefined();
});

test('DECLINEs are counted while the guest has that address', () => {
  const agent = offlineAgent(samplePool());
  for (const requested of [LEASED, OTHER, LEASED])
    agent.ask(request({ type: 'DECLINE', requested }));
  expect(agent.report().declines).toEqual([{ mac: MAC, address: LEASED, count: 2, msAgo: 0 }]);
  agent.update(samplePool({}, { [MOVED]: MAC }));
  expect(agent.report().declines).toEqual([]);
});

test('only an ACK since the address last changed counts', () => {
  const agent = offlineAgent(samplePool());
  const acked = () => [agent.report().acked, agent.activity.report(MAC).acked];
  agent.ask(request());
  agent.update(samplePool({}, { [MOVED]: MAC }));
  agent.update(samplePool());
  agent.ask({ type: 'DISCOVER', mac: MAC });
  agent.ask({ type: 'INFORM', mac: MAC, ciaddr: LEASED });
  expect(acked()).toEqual([[], undefined]);
  agent.ask(request());
  agent.update(samplePool({}, { [LEASED]: MAC, [MOVED]: STRANGER }));
  expect(acked()).toEqual([[{ mac: MAC, address: LEASED }], true]);
  vi.advanceTimersByTime(3_600_000);
  expect(acked()).toEqual([[], true]);
});

test('no number of guests makes a list grow past its limit', () => {
  const ledger = manyLeases(200);
  const agent = offlineAgent(samplePool({}, ledger));
  for (const [requested, mac] of Object.entries(ledger)) {
    for (const fields of [{}, { type: 'DECLINE' }, { server: OTHER }]) {
      agent.ask(request({ mac, requested, ...fields }));
    }
  }
  const { acked, declines, otherServers } = agent.report();
  expect([acked, declines, otherServers].map(({ length }) => length)).toEqual([
    MOST_ACKS_REPORTED,
    MOST_REPORTED,
    MOST_REPORTED,
  ]);
});
