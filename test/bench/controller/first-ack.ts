// From sending a config, or an instance's MAC, to the API until a guest that keeps asking gets its ACK.
import { fileURLToPath } from 'node:url';
import { createHost, createVlan, inLab, NODE24, type Lab } from '../../../lab/index.ts';
import { RunningVm } from '../../../lab/kubevirt/running-vm.ts';
import { sleep } from '../../../shared/clock.ts';
import { ip, mac, Scene, startCluster } from '../../cluster/controller/rig.ts';
import { addVm } from '../../cluster/controller/vm-rig.ts';
import { Agent } from '../../wire/rig/agent.ts';
import { createClient } from '../../wire/rig/client.ts';
import { median, repeat, type Row } from '../report.ts';
import { seconds, startAsShipped } from './load.ts';

const CONFIGS_PER_RUN = 30;
const IDLE_MS = 200;
const ASK_EVERY_MS = 2;
const BARE_WATCHER = fileURLToPath(new URL('bare-watcher.ts', import.meta.url));

async function measure(lab: Lab) {
  const api = await startCluster(lab);
  const controller = await startAsShipped(lab, api);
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
  const exchange = async (macAddress: string) => {
    const requested = await untilOffered(macAddress);
    const reply = await client.ask({ type: 'REQUEST', mac: macAddress, requested, server: ip(2) });
    if (reply.type !== 'ACK') throw new Error(`${macAddress} got a ${reply.type}`);
  };
  /** `prepare` returns the step from which the time counts, and the MAC that this brings. */
  const p50 = async (
    prepare: (n: number) => Promise<[step: () => Promise<unknown>, mac: string]>,
  ) => {
    const times = await repeat(CONFIGS_PER_RUN, async (n) => {
      const [step, macAddress] = await prepare(n);
      await sleep(IDLE_MS);
      return seconds(() => Promise.all([exchange(macAddress), step()]));
    });
    return median(times) * 1_000;
  };
  const addsConfig = (first: number) => (n: number) =>
    Promise.resolve<[() => Promise<unknown>, string]>([
      () => scene.addConfig(`vm-${first + n}`, scene.entry(first + n)),
      mac(first + n),
    ]);

  const config = await p50(addsConfig(0));
  const instance = await p50(async (n) => {
    await addVm(scene, `macless-${n}`, [['nic-1', 'net']]);
    await scene.addressOf(`macless-${n}`);
    const running = await RunningVm.schedule(api.client, scene.ref(`macless-${n}`));
    running.guest.boot();
    return [() => running.step(() => {}), running.mac];
  });

  await controller.process.stop();
  await lab
    .spawn([NODE24, '--import=tsx', BARE_WATCHER, api.kubeconfig, scene.namespace])
    .waitForOutput('watching');
  return { config, instance, floor: await p50(addsConfig(1_000)) };
}

export async function* benchFirstAck(runs: number): AsyncIterable<Row> {
  const results = await repeat(runs, () => inLab(measure));
  const configs = results.map(({ config }) => config);
  const instances = results.map(({ instance }) => instance);
  const ratio = median(results.map(({ config, floor }) => config / floor));
  yield {
    work: 'Config created to first ACK, p50',
    unit: 'ms',
    samples: {
      'vm-dhcp': configs,
      'a bare watcher for the controller': results.map(({ floor }) => floor),
    },
    target: {
      text: `100 ms, and within 1.3 times the bare watcher (${ratio.toFixed(2)})`,
      met: median(configs) <= 100 && ratio <= 1.3,
    },
  };
  yield {
    work: "An instance's MAC appears to first ACK, p50",
    unit: 'ms',
    samples: { 'vm-dhcp': instances },
    target: { text: '100 ms', met: median(instances) <= 100 },
  };
}
