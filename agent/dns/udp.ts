// DNS over UDP. Node reads only a few packets from one socket before it turns to the next, so a flood
// here leaves DHCP its turns.
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { parseIpv4 } from '../../shared/address.ts';
import { numericLookup } from '../system/numeric-lookup.ts';
import { DNS_PORT } from './protocol.ts';
import type { Channel, Responder } from './responder.ts';
import type { Strangers } from './strangers.ts';
import type { Traffic } from './traffic.ts';

export interface ListenerParts {
  responder: Pick<Responder, 'receive'>;
  traffic: Traffic;
}

/** The kernel caps these. A reply to a client that ignores ARP stays in the send buffer for seconds. */
const BUFFERS = { recvBufferSize: 2 ** 20, sendBufferSize: 4 * 2 ** 20 };
const MOST_QUEUED_SENDS = 256;
/** Echo, daytime, chargen and time would answer our answer, for ever. Port 0 cannot be sent to. */
const UNANSWERED_PORTS = new Set([0, 7, 13, 19, 37]);

/** Resolves once listening, to what closes the socket. */
export async function listenOnUdp(
  serverIP: string,
  { responder, traffic }: ListenerParts,
  strangers: Strangers,
): Promise<() => Promise<void>> {
  const socket = createSocket({ type: 'udp4', lookup: numericLookup(4), ...BUFFERS });
  const afterSend = (error: Error | null) => error && traffic.socketFailed(error);
  let isOpen = true;
  const close = () => {
    isOpen = false;
    return new Promise<void>((closed) => socket.close(closed));
  };

  const channel: Channel = {
    transport: 'udp',
    send(reply, { address, port }) {
      if (!isOpen) return;
      if (socket.getSendQueueCount() >= MOST_QUEUED_SENDS) traffic.dropped('overloaded', address);
      else socket.send(reply, port, address, afterSend);
    },
  };
  socket.on('message', (message, client) => {
    const ip = parseIpv4(client.address);
    if (ip === undefined || !strangers.admits(ip)) traffic.dropped('strangers', client.address);
    else if (UNANSWERED_PORTS.has(client.port)) traffic.dropped('malformed', client.address);
    else responder.receive(message, client, ip, channel);
  });

  const listening = once(socket, 'listening');
  socket.bind(DNS_PORT, serverIP);
  await listening.catch(async (error: unknown) => {
    await close();
    throw error;
  });
  socket.on('error', (error) => traffic.socketFailed(error));
  return close;
}
