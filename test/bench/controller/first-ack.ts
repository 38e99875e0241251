// From sending a config to the API until a guest that keeps asking gets its ACK.
import { createHost, createVlan, inLab, type Lab } from '../../../lab/index.ts';
import { sleep } from '../../../shared/clock.ts';
import { ip, mac, Scene, startCluster } from '../../cluster/controller/rig.ts';
import { Agent } from '../../wire/rig/agent.ts';
import { createClient } from '../../wire/rig/client.ts';
import { median, repeat, type Row } from '../report.ts';
import { seconds, startAsShipped } from './load.ts';

const CONFIGS_PER_RUN = 30;
const IDLE_MS = 200;
const ASK_EVERY_MS = 2;

async function measure(lab: Lab): Promise<number> {
  const api = await startCluster(lab);
  await startAsShipped(lab, api);
  const scene = await Scene.withPool(api);
  const vlan = await createVlan(lab);
  const host = await createHost(lab, { name: 'agent', vlan, management: true });
  const flags = [`--ippool-ref=${scene.namespace}/pool`, `--state-dir=${lab.directory()}`];
  await new Agent(host, [...flags, `--kubeconfig=${api.kubeconfig}`]).becomes('owner');
  const client = await createClient(lab, vlan);

  const untilOffered = async (macAddress: string) => {
    for (let tries = 0; tries < 10_000; tries++) {
      const offer = client.heard.find((reply) => reply.mac === macAddress);
      if (offer) return offer.yiaddr;
      await client.send({ type: 'DISCOVER', mac: macAddress });
      await sleep(ASK_EVERY_MS);
    }
    throw new Error(`${macAddress} was never offered an address`);
  };
  const times = await repeat(CONFIGS_PER_RUN, async (n) => {
    await sleep(IDLE_MS);
    return seconds(async () => {
      const [requested] = await Promise.all([
        untilOffered(mac(n)),
        scene.addConfig(`vm-${n}`, scene.entry(n)),
      ]);
      const reply = await client.ask({ type: 'REQUEST', mac: mac(n), requested, server: ip(2) });
      if (reply.type !== 'ACK') throw new Error(`${mac(n)} got a ${reply.type}`);
    });
  });
  return median(times) * 1_000;
}

export async function* benchFirstAck(runs: number): AsyncIterable<Row> {
  const p50 = await repeat(runs, () => inLab(measure));
  yield {
    work: 'Config created to first ACK',
    unit: 'ms',
    samples: { p50 },
    target: { text: 'p50 of 100 ms', met: median(p50) <= 100 },
  };
}
