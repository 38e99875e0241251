// `node:dgram` cannot bind to a device, so the addresses do that work: a broadcast sent from the
// server address leaves by the NIC that has it.
import { createSocket, type Socket, type SocketOptions } from 'node:dgram';
import { once } from 'node:events';
import { formatIpv4, type Ipv4 } from '../../shared/address.ts';
import { messageOf } from '../../shared/errors.ts';
import { BROADCAST, type Destination } from '../dhcp/decide.ts';
import { CLIENT_PORT, SERVER_PORT } from '../dhcp/protocol.ts';

export interface SocketEvents {
  onPacket: (packet: Buffer, from: { address: string }) => void;
  onError: (error: Error) => void;
}

/** Holds a boot storm while a new ledger is read. The kernel caps it at `net.core.rmem_max`. */
const RECEIVE_BUFFER_BYTES = 8 * 2 ** 20;
const MOST_QUEUED_SENDS = 1_024;
/** Hearing how a send went costs a tick. Failures last, so in a storm a sample shows them too. */
const CHECKED_SENDS_PER_SECOND = 100;
const EVERYONE = formatIpv4(BROADCAST.address);

/** Every address here is numeric, and the default look-up would cost each reply a tick. */
const skipLookup: SocketOptions['lookup'] = (address, _options, found) => found(null, address, 4);

export class DhcpSockets {
  readonly #all: Socket[];
  readonly #broadcaster: Socket;
  // A unicast holds its socket's buffer until ARP succeeds or gives up. So unicasts have a socket of
  // their own, or one guest that asks but ignores ARP could hold up the replies to all.
  readonly #unicaster: Socket;
  #afterSend: (error: Error | null) => void = () => {};
  #checksLeft = CHECKED_SENDS_PER_SECOND;
  readonly #refill = setInterval(() => (this.#checksLeft = CHECKED_SENDS_PER_SECOND), 1_000);
  /** A relay's address is needed again and again. */
  #latest = { address: BROADCAST.address, text: EVERYONE };

  private constructor(listener: Socket, broadcaster: Socket, unicaster: Socket) {
    this.#all = [listener, broadcaster, unicaster];
    this.#broadcaster = broadcaster;
    this.#unicaster = unicaster;
  }

  /** `takeAddress` runs only once the port is ours, so a second agent cannot disturb a first. */
  static async open(serverIP: Ipv4, takeAddress: () => Promise<void>): Promise<DhcpSockets> {
    const opened: Socket[] = [];
    const bind = async (address: string, reuseAddr: boolean) => {
      const socket = createSocket({ type: 'udp4', reuseAddr, lookup: skipLookup });
      opened.push(socket);
      const listening = once(socket, 'listening');
      socket.bind(SERVER_PORT, address);
      await listening.catch((error: unknown) => {
        throw new Error(`cannot listen on UDP port ${SERVER_PORT}: ${messageOf(error)}`);
      });
      socket.setRecvBufferSize(RECEIVE_BUFFER_BYTES);
      return socket;
    };
    try {
      const listener = await bind(EVERYONE, false);
      await takeAddress();
      const broadcaster = await bind(formatIpv4(serverIP), true);
      broadcaster.setBroadcast(true);
      return new DhcpSockets(listener, broadcaster, await bind(formatIpv4(serverIP), true));
    } catch (error) {
      for (const socket of opened) socket.close();
      throw error;
    }
  }

  listen({ onPacket, onError }: SocketEvents): void {
    for (const socket of this.#all) socket.on('message', onPacket).on('error', onError);
    this.#afterSend = (error) => error && onError(error);
  }

  /** Returns false, and queues nothing, if too much is waiting already. */
  send(packet: Buffer, to: Destination): boolean {
    const afterSend = this.#checksLeft-- > 0 ? this.#afterSend : undefined;
    if (to !== BROADCAST && this.#unicaster.getSendQueueCount() === 0) {
      const { address, port } = to;
      if (address !== this.#latest.address) this.#latest = { address, text: formatIpv4(address) };
      this.#unicaster.send(packet, port, this.#latest.text, afterSend);
      return true;
    }
    // A client hears a broadcast just as well. A relay would not.
    if (to.port !== CLIENT_PORT || this.#broadcaster.getSendQueueCount() >= MOST_QUEUED_SENDS) {
      return false;
    }
    this.#broadcaster.send(packet, CLIENT_PORT, EVERYONE, afterSend);
    return true;
  }

  close(): void {
    clearInterval(this.#refill);
    for (const socket of this.#all) socket.close();
  }
}
