import { expect, it } from 'vitest';
import { lastHeard } from './agents.ts';

const NOW = Date.parse('2026-01-01T12:00:00Z');
const ago = (seconds) => new Date(NOW - seconds * 1_000).toISOString();
const agent = (last, since = ago(60)) => ({ mac: '02:00:00:00:00:01', since, last });
const heard = (...agents) => lastHeard(agents, NOW);

it('counts silence from the start of the older agent', () => {
  expect(heard(agent(), agent(undefined, ago(3 * 86_400))).message).toContain('listened for 3d');
});

it('reports the latest message that either agent heard', () => {
  const older = { time: ago(900), asked: 'DISCOVER', answered: 'OFFER' };
  const newer = { time: ago(300), asked: 'REQUEST', answered: 'ACK' };
  expect(heard(agent(older), agent(newer))).toEqual({
    link: 'guest',
    state: 'ok',
    message: 'last heard 5m ago: REQUEST, answered ACK',
  });
});

it("prefers the owner's NAK to the standby's silence on the same message", () => {
  const request = { asked: 'REQUEST', requested: '10.0.0.9' };
  const owner = agent({ ...request, time: ago(5.1), answered: 'NAK' });
  const standby = agent({ ...request, time: ago(5), dropped: 'standby' });
  expect(heard(standby, owner)).toMatchObject({
    state: 'note',
    message: 'last heard 5s ago: REQUEST for 10.0.0.9, answered NAK',
  });
  expect(heard(standby).message).toContain('not answered (standby)');
});

it('takes a declined address for a broken link', () => {
  const decline = { time: ago(1), asked: 'DECLINE', requested: '10.0.0.9' };
  expect(heard(agent(decline))).toMatchObject({ state: 'broken', reason: 'Declined' });
});
