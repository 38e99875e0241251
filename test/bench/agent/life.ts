// A short life of the agent: it starts, serves under load, and takes in one more lease meanwhile.
import { dump } from 'js-yaml';
import { createHost, createVlan, type ApiServer, type Lab } from '../../../lab/index.ts';
import { sleep } from '../../../shared/clock.ts';
import { IPPOOLS } from '../../../shared/resources/ippool.ts';
import { Agent, memoryMb, replaceFile } from '../../wire/rig/agent.ts';
import { createClient } from '../../wire/rig/client.ts';
import { createPerfdhcpHost, perfdhcp } from './load.ts';
import { benchPool, leaseOf, SERVER } from './servers.ts';

export interface Life {
  firstReplyMs: number;
  lostExchanges: number;
  peakMb: number;
}

/** Stores a pool for an agent, and later adds a lease to it. */
export type Store = (
  lab: Lab,
  count: number,
) => Promise<{ flags: string[]; grow: () => Promise<unknown> }>;

export const inYamlFile: Store = async (lab, count) => {
  const file = lab.file('pool.yaml', dump(benchPool(count)));
  const grown = dump(benchPool(count + 1));
  return { flags: ['--pool-file', file], grow: async () => replaceFile(file, grown) };
};

export function inApi({ client, kubeconfig }: ApiServer): Store {
  return async (lab, count) => {
    const agents = { agentPodRef: { name: 'a' }, agentMacs: [], heldServerIP: SERVER };
    const statusOf = (size: number) => ({ ...benchPool(size).status, ...agents });
    const created = await client.create(IPPOOLS, benchPool(0));
    lab.onClose(() => client.delete(IPPOOLS, created.metadata));
    let stored = await client.updateStatus(IPPOOLS, { ...created, status: statusOf(count) });
    let size = count;
    const flags = ['--ippool-ref=default/net-48', '--name=a', `--kubeconfig=${kubeconfig}`];
    return {
      flags: [...flags, `--state-dir=${lab.directory()}`],
      grow: async () => {
        stored = await client.updateStatus(IPPOOLS, { ...stored, status: statusOf(++size) });
      },
    };
  };
}

const LOAD = { seconds: 4, rate: 2_000 };
const GROW_AFTER_MS = 1_000;
const ASK_EVERY_MS = 5;
const LONGEST_START_MS = 30_000;

export async function measureLife(lab: Lab, store: Store, count: number): Promise<Life> {
  const vlan = await createVlan(lab);
  const host = await createHost(lab, { name: 'agent', vlan, management: true });
  const guest = await createClient(lab, vlan);
  const generator = await createPerfdhcpHost(lab, vlan);
  const { flags, grow } = await store(lab, count);

  const started = performance.now();
  const agent = new Agent(host, flags);
  while (guest.heard.length === 0) {
    if (performance.now() - started > LONGEST_START_MS) throw new Error('the agent never replied');
    await guest.send({ type: 'DISCOVER', mac: leaseOf(0).mac });
    await sleep(ASK_EVERY_MS);
  }
  const firstReplyMs = performance.now() - started;

  // Only the owner answers a relay, which is what the load comes from.
  await agent.becomes('owner');
  const loadEnds = performance.now() + LOAD.seconds * 1_000;
  const load = perfdhcp(generator, { ...LOAD, clients: count });
  await sleep(GROW_AFTER_MS);
  await grow();
  await guest.askUntil({ type: 'DISCOVER', mac: leaseOf(count).mac });
  if (performance.now() > loadEnds) throw new Error('the lease came only after the load');
  const { started: begun, completed } = await load;

  await agent.get('/metrics');
  const peakMb = memoryMb(agent.process, 'VmHWM');
  return { firstReplyMs, lostExchanges: begun - completed, peakMb };
}
