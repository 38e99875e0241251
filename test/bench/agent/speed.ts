// One server at a time on core 0, with the load on core 1.
import { readdirSync, readFileSync } from 'node:fs';
import { createHost, createVlan, type Child, type Lab } from '../../../lab/index.ts';
import { createClient } from '../../wire/rig/client.ts';
import { createPerfdhcpHost, perfdhcp, Player } from './load.ts';
import { BARE_NODE, leaseOf, SERVER, type Server } from './servers.ts';

export interface Speed {
  perSecond: number;
  perCpuSecond: number;
  /** Under the lighter generator. */
  playedPerSecond: number;
  /** At 2,000 exchanges a second. A reply that never came counts as infinitely late. */
  p50Ms: number;
  p99Ms: number;
}

const SECONDS = 2;
const PACED_RATE = 2_000;
const CHECKER_ADDRESS = '10.60.0.6';

/** A server that is up and warm, on a VLAN of its own. */
export interface Contender {
  /** Exchanges a second under the lighter generator. */
  play: (seconds: number) => Promise<number>;
  measure: () => Promise<Speed>;
}

export async function startContender(
  lab: Lab,
  server: Server,
  clients: number,
): Promise<Contender> {
  const vlan = await createVlan(lab);
  const address = server.needsAddress ? `${SERVER}/16` : undefined;
  const host = await createHost(lab, { name: server.name, vlan, address });
  const generator = await createPerfdhcpHost(lab, vlan);
  const player = await Player.create(lab, vlan, clients);
  const checker = await createClient(lab, vlan, CHECKER_ADDRESS);
  const child = host.spawn(['taskset', '-c', '0', ...server.command(lab, clients)]);

  const last = leaseOf(clients - 1);
  const question = { type: 'DISCOVER', mac: last.mac, giaddr: CHECKER_ADDRESS } as const;
  await checker.askUntil(
    question,
    ({ yiaddr }) => server === BARE_NODE || yiaddr === last.address,
    SERVER,
  );
  const play = (seconds: number) => player.play(seconds);
  await play(SECONDS);

  const measure = async () => {
    const playedPerSecond = await play(SECONDS / 2);
    const paced = await perfdhcp(generator, { clients, seconds: SECONDS, rate: PACED_RATE });
    const delays = paced.delaysMs.toSorted((a, b) => a - b);
    const percentile = (share: number) => delays[Math.floor(paced.started * 2 * share)] ?? Infinity;

    const before = cpuSeconds(child);
    const flatOut = await perfdhcp(generator, { clients, seconds: SECONDS });
    // A swamped server loses REQUESTs among the DISCOVERs. Counting replies does not hold that
    // against it.
    const exchanges = flatOut.replies / 2;
    return {
      perSecond: exchanges / SECONDS,
      perCpuSecond: exchanges / (cpuSeconds(child) - before),
      playedPerSecond,
      p50Ms: percentile(0.5),
      p99Ms: percentile(0.99),
    };
  };
  return { play, measure };
}

/** Of all its threads, in the kernel too. */
export function cpuSeconds({ pid }: Pick<Child, 'pid'>): number {
  const nanoseconds = readdirSync(`/proc/${pid}/task`).map((thread) =>
    Number.parseInt(readFileSync(`/proc/${pid}/task/${thread}/schedstat`, 'utf8')),
  );
  return nanoseconds.reduce((sum, each) => sum + each) / 1e9;
}
