// The DNS server with no socket, for unit tests.
import { decode, encode, RECURSION_DESIRED, type Packet, type RecordType } from 'dns-packet';
import { dnsConfigOf } from '../../../agent/dns/config.ts';
import { Forwarder } from '../../../agent/dns/forwarder.ts';
import type { Transport } from '../../../agent/dns/protocol.ts';
import { Responder } from '../../../agent/dns/responder.ts';
import { Traffic } from '../../../agent/dns/traffic.ts';
import type { OnReply, Route } from '../../../agent/dns/upstream.ts';
import { ServedPool } from '../../../agent/pool/served-pool.ts';
import { TimeServers } from '../../../agent/pool/time-servers.ts';
import { ipv4, parseIpv4 } from '../../../shared/address.ts';
import type { IPPool } from '../../../shared/resources/ippool.ts';
import { recordingLogger } from '../rig/offline.ts';
import { WEB } from './pools.ts';

export function query(name: string, type: RecordType = 'A', more: Packet = {}): Buffer {
  return encode({ id: 4_660, flags: RECURSION_DESIRED, questions: [{ name, type }], ...more });
}

export function offlineDns(first: IPPool) {
  const { lines, log } = recordingLogger();
  const pool = new ServedPool(new TimeServers(log), log);
  pool.update(first);
  const traffic = new Traffic(log);
  const config = () => {
    const found = dnsConfigOf(pool);
    if (!found) throw new Error(`the pool has no DNS server: ${lines.join('')}`);
    return found;
  };

  const asked: (Route & { answer: OnReply; open: boolean })[] = [];
  const forwarder = new Forwarder((_, route, answer) => {
    const upstream = { ...route, answer, open: true };
    asked.push(upstream);
    return () => (upstream.open = false);
  }, traffic);
  const responder = new Responder(config(), forwarder, traffic);

  const sent: Buffer[] = [];
  const receive = (message: Buffer, address = WEB.ipv4, transport: Transport = 'udp') => {
    const channel = { transport, send: (reply: Buffer) => void sent.push(reply) };
    responder.receive(message, { address, port: 5_300 }, parseIpv4(address) ?? ipv4(0), channel);
    return sent.pop();
  };
  const ask = (...args: Parameters<typeof receive>) => {
    const reply = receive(...args);
    return reply && decode(reply);
  };
  const update = (next: IPPool) => {
    pool.update(next);
    responder.config = config();
  };
  return { pool, responder, forwarder, traffic, asked, sent, lines, receive, ask, update };
}
