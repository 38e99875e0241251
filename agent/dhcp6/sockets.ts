// A socket that is bound to a group on one NIC hears nothing else, and sends by that NIC alone. So no
// other NIC has the port open, and no reply needs a zone, which Node would look up each time.
import { createSocket, type Socket, type SocketOptions } from 'node:dgram';
import { once } from 'node:events';
import { messageOf } from '../../shared/errors.ts';
import { ALL_SERVERS, CLIENT_PORT, SERVER_PORT } from './protocol.ts';

export interface SocketEvents {
  /** `from` has no zone. */
  onPacket: (packet: Buffer, from: string) => void;
  onError: (error: Error) => void;
}

/** Holds a boot storm, or the probes of one. The kernel caps it at `net.core.[rw]mem_max`. */
const BUFFER_BYTES = 8 * 2 ** 20;
const MAX_QUEUED_SENDS = 1_024;
/** RFC 863. No DHCP client sees what is sent there. */
const DISCARD_PORT = 9;
const NOTHING = Buffer.alloc(0);

/** Every address here is numeric. Node's own look-up would check each one again, and delay the send. */
const lookup: SocketOptions['lookup'] = (address, _options, found) => found(null, address, 6);

export class Dhcp6Sockets {
  readonly #nic: string;
  readonly #events: SocketEvents;
  readonly #server = createSocket({ type: 'udp6', lookup });
  // A probe holds its socket's buffer until its address answers, so it must not be the replies'.
  readonly #prober = createSocket({ type: 'udp6', lookup });
  #closed = false;
  readonly #afterSend = (error: Error | null) => error && this.#events.onError(error);

  constructor(nic: string, events: SocketEvents) {
    this.#nic = nic;
    this.#events = events;
  }

  async listen(): Promise<void> {
    const { onPacket } = this.#events;
    await this.#bind(this.#prober, 0);
    await this.#bind(this.#server, SERVER_PORT);
    this.#server.setRecvBufferSize(BUFFER_BYTES);
    this.#server.on('message', (packet, { address }) =>
      onPacket(packet, address.replace(/%.*/, '')),
    );
    this.#server.addMembership(ALL_SERVERS, `::%${this.#nic}`);
  }

  /** A bridge that snoops multicast forgets a member after 260 s, unless this VLAN has a querier. */
  rejoin(): void {
    this.#server.dropMembership(ALL_SERVERS, `::%${this.#nic}`);
    this.#server.addMembership(ALL_SERVERS, `::%${this.#nic}`);
  }

  /** Returns false, and queues nothing, if too much is waiting already. */
  send(packet: Buffer, to: string): boolean {
    if (this.#closed || this.#server.getSendQueueCount() >= MAX_QUEUED_SENDS) return false;
    this.#server.send(packet, CLIENT_PORT, to, this.#afterSend);
    return true;
  }

  /** Makes the kernel ask for an address's MAC. A failure shows as a look-up with no answer. */
  probe(address: string): void {
    if (this.#closed || this.#prober.getSendQueueCount() >= MAX_QUEUED_SENDS) return;
    this.#prober.send(NOTHING, DISCARD_PORT, address);
  }

  close(): void {
    this.#closed = true;
    this.#server.close();
    this.#prober.close();
  }

  async #bind(socket: Socket, port: number): Promise<void> {
    const listening = once(socket, 'listening');
    socket.bind(port, `${ALL_SERVERS}%${this.#nic}`);
    await listening.catch((error: unknown) => {
      throw new Error(`cannot listen for DHCPv6 on ${this.#nic}: ${messageOf(error)}`);
    });
    socket.setSendBufferSize(BUFFER_BYTES);
    socket.on('error', this.#events.onError);
  }
}
