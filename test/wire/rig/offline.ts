// The agent's packet path with no socket, for unit tests.
import { pino } from 'pino';
import type { Conduct } from '../../../agent/dhcp/decide.ts';
import { Responder } from '../../../agent/responder.ts';
import { ServedPool } from '../../../agent/served-pool.ts';
import { TimeServers, type Resolve } from '../../../agent/time-servers.ts';
import { Traffic } from '../../../agent/traffic.ts';
import type { IPPool } from '../../../shared/resources/ippool.ts';
import { buildRequest, parseReply, type Question } from './packets.ts';

export function recordingLogger() {
  const lines: string[] = [];
  return { lines, log: pino({ base: undefined }, { write: (line) => lines.push(line) }) };
}

export function offlineAgent(first: IPPool, resolve: Resolve = () => new Promise(() => {})) {
  const { lines, log } = recordingLogger();
  const pool = new ServedPool(new TimeServers(log, resolve), log);
  pool.update(first);
  const traffic = new Traffic(log);
  const source = { confirm: () => Promise.resolve(true) };
  const responder = new Responder(pool, source, traffic, log);
  const conduct = {
    mayUnicast: true,
    mayNak: true,
    defers: false,
    silent: false,
  } satisfies Conduct;
  const sent: Buffer[] = [];
  const wire = {
    mtu: 1500,
    conduct: () => conduct,
    send: (packet: Buffer) => sent.push(packet) > 0,
  };
  const receive = (packet: Buffer) => responder.receive(packet, '0.0.0.0', wire);
  const ask = (question: Question) => {
    receive(buildRequest(question));
    const reply = sent.pop();
    return reply && parseReply(reply);
  };
  return { pool, source, traffic, conduct, wire, sent, lines, receive, ask };
}
