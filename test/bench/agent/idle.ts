// What a healthy pair costs while no guest asks: probing, looking ahead, and being polled.
import { readFileSync } from 'node:fs';
import { createHost, createVlan, type ApiServer, type Lab } from '../../../lab/index.ts';
import { sleep } from '../../../shared/clock.ts';
import { IPPOOLS } from '../../../shared/resources/ippool.ts';
import { Agent } from '../../wire/rig/agent.ts';
import { median, repeat, type Row } from '../report.ts';
import { benchPool, ROUTER, SERVER } from './servers.ts';
import { cpuSeconds } from './speed.ts';

const MACS = { owner: '02:00:00:01:00:01', standby: '02:00:00:01:00:02' };
const MOST_MILLICORES = 2;
const SETTLE_MS = 15_000;
const WINDOW_MS = 60_000;
/** As the controller and the kubelet do. */
const POLLS = { '/status': 5_000, '/readyz': 1_000, '/healthz': 10_000 };
const TICKS_PER_SECOND = 100;

/** Idle pairs do not disturb one another, so each run has its own and all share one window. */
export async function benchIdle(lab: Lab, api: ApiServer, runs: number): Promise<Row> {
  const pairs = await repeat(runs, (run) => startPair(lab, api, `idle-${run}`));
  const stop = new AbortController();
  const polling = pairs.flatMap(Object.values<Agent>).flatMap((agent) =>
    Object.entries(POLLS).map(async ([path, everyMs]) => {
      for (; !stop.signal.aborted; await sleep(everyMs, stop.signal))
        await (await agent.get(path)).text();
    }),
  );
  const millicores = async ({ process: { pid } }: Agent) => {
    const before = cpuWithChildren(pid);
    await sleep(WINDOW_MS);
    return ((cpuWithChildren(pid) - before) / WINDOW_MS) * 1e6;
  };
  await sleep(SETTLE_MS);
  const [owner = [], standby = []] = await Promise.all(
    (['owner', 'standby'] as const).map((role) =>
      Promise.all(pairs.map((pair) => millicores(pair[role]))),
    ),
  );
  stop.abort();
  await Promise.all(polling);
  const met = Math.max(median(owner), median(standby)) <= MOST_MILLICORES;
  return {
    work: 'An idle replica, with its children',
    unit: 'millicores',
    samples: { owner, standby },
    target: { text: `at most ${MOST_MILLICORES}`, met },
  };
}

async function startPair(lab: Lab, { client, kubeconfig }: ApiServer, name: string) {
  const vlan = await createVlan(lab);
  await createHost(lab, { name: 'router', vlan, address: `${ROUTER}/16` });
  const pool = benchPool(250);
  const created = await client.create(IPPOOLS, { ...pool, metadata: { ...pool.metadata, name } });
  const agents = {
    agentPodRef: { name: 'owner' },
    agentMacs: Object.values(MACS),
    heldServerIP: SERVER,
  };
  await client.updateStatus(IPPOOLS, { ...created, status: { ...pool.status, ...agents } });
  const start = async (role: keyof typeof MACS) => {
    const host = await createHost(lab, { name: role, vlan, mac: MACS[role], management: true });
    const flags = [`--ippool-ref=default/${name}`, `--name=${role}`, `--kubeconfig=${kubeconfig}`];
    const agent = new Agent(host, [...flags, `--state-dir=${lab.directory()}`]);
    await agent.becomes(role);
    return agent;
  };
  return { owner: await start('owner'), standby: await start('standby') };
}

/** Of the process, its children that run, and those that have ended. */
function cpuWithChildren(pid: number): number {
  const read = (file: string) => readFileSync(`/proc/${pid}/${file}`, 'utf8');
  // Fields 16 and 17 in proc(5). The name, field 2, may have spaces.
  const ended = read('stat').replace(/.*\) /, '').split(' ').slice(13, 15);
  const running = read(`task/${pid}/children`).split(' ').filter(Boolean);
  return [
    cpuSeconds({ pid }),
    ...ended.map((ticks) => Number(ticks) / TICKS_PER_SECOND),
    ...running.map((child) => cpuSeconds({ pid: Number(child) })),
  ].reduce((sum, each) => sum + each);
}
