// The agent under strain, with no more room for waiting packets than a node usually gives it.
import { argv, createHost, createVlan, NODE24, run } from '../../../lab/index.ts';
import type { Lab, Vlan } from '../../../lab/index.ts';
import { sleep } from '../../../shared/clock.ts';
import { Agent } from '../../wire/rig/agent.ts';
import { createClient } from '../../wire/rig/client.ts';
import { buildRequest } from '../../wire/rig/packets.ts';
import { median, repeat, type Row } from '../report.ts';
import type { Store } from './life.ts';
import { createPerfdhcpHost, perfdhcp } from './load.ts';
import { benchPool, leaseOf } from './servers.ts';

/** `net.core.rmem_max` is the whole machine's, so its usual cap is applied inside the agent. */
const USUAL_BUFFER = `
  const { prototype } = require('node:dgram').Socket;
  const set = prototype.setRecvBufferSize;
  prototype.setRecvBufferSize = function (bytes) { set.call(this, Math.min(bytes, 212992)); };
`;

async function startAgent(lab: Lab, vlan: Vlan, flags: string[]): Promise<Agent> {
  const host = await createHost(lab, { name: 'agent', vlan, management: true });
  const agent = new Agent(host, flags, ['--require', lab.file('buffer.cjs', USUAL_BUFFER)]);
  await agent.becomes('owner');
  // The API server and the load share this machine, and their work is no pause of the agent's.
  await run(argv`chrt --all-tasks --rr --pid 1 ${agent.process.pid}`);
  await run(argv`taskset --all-tasks --cpu-list --pid 0 ${agent.process.pid}`);
  return agent;
}

const CHANGE = { leases: 16_000, runs: 20, seconds: 2, rate: 2_000, afterMs: 200, longestMs: 15 };

export async function benchLedgerChange(lab: Lab, store: Store): Promise<Row[]> {
  const { leases, runs, seconds, rate, afterMs, longestMs } = CHANGE;
  const vlan = await createVlan(lab);
  const { flags, grow } = await store(lab, leases);
  const agent = await startAgent(lab, vlan, flags);
  const generator = await createPerfdhcpHost(lab, vlan);
  const load = () => perfdhcp(generator, { clients: leases, seconds, rate });
  await load();

  const outcomes = await repeat(runs, async (done) => {
    const ends = performance.now() + seconds * 1_000;
    const outcome = load();
    await sleep(afterMs);
    await grow();
    await agent.waitFor('has the lease', (status) => status.leases === leases + done + 1);
    if (performance.now() > ends) throw new Error('the lease came only after the load');
    return outcome;
  });
  const work = 'One lease added to 16,000 under load, with a 208 KB buffer';
  const pauses = outcomes.map(({ delaysMs }) => Math.max(...delaysMs));
  const lost = outcomes.map(({ started, completed }) => started - completed);
  const target = {
    text: `at most ${longestMs} ms in any run`,
    met: Math.max(...pauses) <= longestMs,
  };
  const none = { text: 'none in any run', met: Math.max(...lost) === 0 };
  return [
    { work, unit: 'ms for the slowest reply', samples: { 'vm-dhcp': pauses }, target },
    { work, unit: 'exchanges lost', samples: { 'vm-dhcp': lost }, target: none },
  ];
}

const FLOOD = { perSecond: 30_000, questions: 300, askEveryMs: 10, lateMs: 500 };

const FLOODER = `
  const packet = Buffer.from(process.argv[1], 'hex');
  const lookup = (address, _, found) => found(null, address, 4);
  const socket = require('node:dgram').createSocket({ type: 'udp4', lookup });
  socket.on('listening', () => {
    socket.setBroadcast(true);
    const started = performance.now();
    let sent = 0;
    setInterval(() => {
      const due = ((performance.now() - started) / 1000) * ${FLOOD.perSecond};
      for (; sent < due; sent++) socket.send(packet, 67, '255.255.255.255');
    }, 1);
    console.log('flooding');
  });
  socket.bind(68);
`;

export async function benchFlood(lab: Lab, runs: number): Promise<Row[]> {
  const vlan = await createVlan(lab);
  const file = lab.file('pool.json', JSON.stringify(benchPool(250)));
  const agent = await startAgent(lab, vlan, ['--pool-file', file]);
  const guest = await createClient(lab, vlan);
  const flooder = await createHost(lab, { name: 'flooder', vlan });
  await flooder.ip('route add default dev eth1');
  const packet = buildRequest({ type: 'DISCOVER', mac: leaseOf(0).mac }).toString('hex');
  await flooder.spawn([NODE24, '-e', FLOODER, packet]).waitForOutput('flooding');

  const outcomes = await repeat(runs, async () => {
    const received = () => agent.metric('packets_received_total', 'DISCOVER');
    const [before, started] = [await received(), performance.now()];
    guest.heard.length = 0;
    const xids = await repeat(FLOOD.questions, async () => {
      await sleep(FLOOD.askEveryMs);
      return guest.send({ type: 'DISCOVER', mac: leaseOf(1).mac });
    });
    await sleep(FLOOD.lateMs);
    const answered = xids.filter((xid) => guest.repliesTo(xid).length > 0).length;
    const seconds = (performance.now() - started) / 1_000;
    return {
      percent: (100 * answered) / xids.length,
      replies: (guest.heard.length - answered) / seconds,
      requests: ((await received()) - before) / seconds,
    };
  });
  const work = 'One MAC floods with 30,000 packets a second';
  const percents = outcomes.map(({ percent }) => percent);
  return [
    {
      work,
      unit: "% of another guest's first requests answered",
      samples: { 'vm-dhcp': percents },
      target: { text: 'at least 99%', met: median(percents) >= 99 },
    },
    {
      work,
      unit: 'packets a second',
      samples: {
        'read by the agent': outcomes.map(({ requests }) => requests),
        'replies to the flood': outcomes.map(({ replies }) => replies),
      },
    },
  ];
}
