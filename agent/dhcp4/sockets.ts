// `node:dgram` cannot bind to a device, so the addresses do that work: a broadcast sent from the
// server address leaves by the NIC that has it.
import { createSocket, type Socket } from 'node:dgram';
import { once } from 'node:events';
import { formatIpv4, type Ipv4 } from '../../shared/address.ts';
import { messageOf } from '../../shared/errors.ts';
import { BROADCAST, type Destination } from './decide.ts';
import { CLIENT_PORT, SERVER_PORT } from './protocol.ts';

export interface SocketEvents {
  onPacket: (packet: Buffer, from: { address: string }) => void;
  onError: (error: Error) => void;
}

/** Holds a boot storm while a new ledger is read. The kernel caps it at `net.core.rmem_max`. */
const RECEIVE_BUFFER_BYTES = 8 * 2 ** 20;
const MAX_QUEUED_SENDS = 1_024;
const EVERYONE = formatIpv4(BROADCAST.address);

export class DhcpSockets {
  readonly #events: SocketEvents;
  readonly #all: Socket[] = [];
  #broadcaster: Socket | undefined;
  // A unicast holds its socket's buffer until ARP succeeds or gives up. So unicasts have a socket of
  // their own, or one guest that asks but ignores ARP could hold up the replies to all.
  #unicaster: Socket | undefined;
  readonly #afterSend = (error: Error | null) => error && this.#events.onError(error);

  constructor(events: SocketEvents) {
    this.#events = events;
  }

  /** Takes the port, for broadcasts. It needs no address on the NIC. */
  async listen(): Promise<void> {
    await this.#bind(EVERYONE, false);
  }

  async bindTo(serverIP: Ipv4): Promise<void> {
    this.#broadcaster = await this.#bind(formatIpv4(serverIP), true);
    this.#broadcaster.setBroadcast(true);
    this.#unicaster = await this.#bind(formatIpv4(serverIP), true);
  }

  async #bind(address: string, reuseAddr: boolean): Promise<Socket> {
    const socket = createSocket({ type: 'udp4', reuseAddr });
    this.#all.push(socket);
    const listening = once(socket, 'listening');
    socket.bind(SERVER_PORT, address);
    await listening.catch((error: unknown) => {
      throw new Error(`cannot listen on UDP port ${SERVER_PORT}: ${messageOf(error)}`);
    });
    socket.setRecvBufferSize(RECEIVE_BUFFER_BYTES);
    return socket.on('message', this.#events.onPacket).on('error', this.#events.onError);
  }

  /** Returns false, and queues nothing, if too much is waiting already. */
  send(packet: Buffer, to: Destination): boolean {
    if (!this.#broadcaster || !this.#unicaster) return false;
    if (to !== BROADCAST && this.#unicaster.getSendQueueCount() === 0) {
      this.#unicaster.send(packet, to.port, formatIpv4(to.address), this.#afterSend);
      return true;
    }
    // A client hears a broadcast just as well. A relay would not.
    if (to.port !== CLIENT_PORT || this.#broadcaster.getSendQueueCount() >= MAX_QUEUED_SENDS) {
      return false;
    }
    this.#broadcaster.send(packet, CLIENT_PORT, EVERYONE, this.#afterSend);
    return true;
  }

  close(): void {
    for (const socket of this.#all) socket.close();
  }
}
