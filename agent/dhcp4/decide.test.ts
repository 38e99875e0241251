import { expect, test } from 'vitest';
import { formatIpv4, parseIpv4 } from '../../shared/address.ts';
import { checkPool } from '../../shared/checks/pool.ts';
import { buildRequest } from '../../test/wire/rig/packets.ts';
import { LEASED, MAC, samplePool, SERVER } from '../../test/wire/rig/pools.ts';
import { decide, destinationOf, isReply } from './decide.ts';
import { decodeRequest } from './request.ts';

const OTHER = '192.168.48.150';
const PERMISSIONS = {
  owner: { mayUnicast: true, mayNak: true },
  'stale owner': { mayUnicast: true, mayNak: false },
  standby: { mayUnicast: false, mayNak: false },
  'silent standby': { mayUnicast: false, mayNak: false, silent: true },
};

test.each([
  ['owner', 'DISCOVER', { requested: OTHER, server: OTHER }, 'OFFER to all'],
  ['owner', 'DISCOVER', { ciaddr: OTHER }, 'OFFER to all'],
  ['owner', 'REQUEST', { ciaddr: LEASED }, `ACK to ${LEASED}:68`],
  ['owner', 'REQUEST', { ciaddr: OTHER, requested: LEASED }, 'ACK to all'],
  ['owner', 'REQUEST', { ciaddr: LEASED, requested: OTHER }, 'NAK to all'],
  ['owner', 'REQUEST', { ciaddr: LEASED, giaddr: OTHER }, `ACK to ${OTHER}:67`],
  ['owner', 'REQUEST', { server: SERVER }, 'no_address'],
  ['owner', 'REQUEST', { requested: LEASED, server: OTHER }, 'other_server'],
  ['owner', 'INFORM', { ciaddr: OTHER }, `ACK to ${OTHER}:68`],
  ['owner', 'INFORM', {}, 'ACK to all'],
  ['owner', 'INFORM', { ciaddr: '10.0.0.1' }, 'wrong_subnet'],
  ['owner', 'DISCOVER', { giaddr: SERVER }, 'wrong_subnet'],
  ['owner', 'DISCOVER', { giaddr: '192.168.48.255' }, 'wrong_subnet'],
  ['owner', 'DECLINE', { requested: LEASED, server: SERVER }, 'noted'],
  ['owner', 'DECLINE', { requested: OTHER, server: SERVER }, 'wrong_address'],
  ['owner', 'DECLINE', { requested: LEASED, server: OTHER }, 'other_server'],
  ['stale owner', 'REQUEST', { ciaddr: LEASED }, `ACK to ${LEASED}:68`],
  ['stale owner', 'REQUEST', { requested: OTHER }, 'wrong_address'],
  ['standby', 'REQUEST', { ciaddr: LEASED }, 'ACK to all'],
  ['standby', 'INFORM', { ciaddr: LEASED }, 'ACK to all'],
  ['standby', 'DISCOVER', { giaddr: OTHER }, 'standby'],
  ['silent standby', 'DISCOVER', {}, 'stale'],
])('%s, %s %j: %s', (role, type, fields, expected) => {
  const request = decodeRequest(buildRequest({ type, mac: MAC, ...fields }));
  const server = checkPool(samplePool().spec).server;
  const decision = decide(request, parseIpv4(LEASED), server, PERMISSIONS[role]);
  const { address, port } = destinationOf(request, decision, parseIpv4(LEASED), PERMISSIONS[role]);
  const to = `${formatIpv4(address)}:${port}`.replace('255.255.255.255:68', 'all');
  expect(isReply(decision) ? `${decision} to ${to}` : decision).toBe(expected);
});
