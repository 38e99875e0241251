import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { startAsker } from '../../../lab/audience.ts';
import { CHECKOUT, type Lab, type Prober } from '../../../lab/index.ts';
import type { Cluster } from '../../../lab/nodes/cluster.ts';
import type { LabNode } from '../../../lab/nodes/node.ts';
import { isNotOn, nodesByRank, serveNetwork } from '../../../lab/nodes/scenario.ts';
import { isServing } from '../../../lab/served-network.ts';
import { sleep } from '../../../shared/clock.ts';
import { PODS } from '../../../shared/kube/kinds.ts';
import { startBaseline } from './baselines.ts';
import { momentWhen, note, report } from './figures.ts';
import { drawTimeline, outagesOf, secondsLost, type Row } from './timeline.ts';

const WATCHED = { from: -10, to: 120 };
const PICTURE = 'docs/images/failover.svg';

function unready(cluster: Cluster, node: LabNode): Promise<number> {
  return momentWhen(`${node.name} is unready`, async () => !(await cluster.isReady(node)));
}

/** A pool whose owner shares the leading controller's node, and a guest of each kind. */
async function ownerBesideLeader(lab: Lab, cluster: Cluster, name: string) {
  const carriers = await nodesByRank(cluster);
  const network = await serveNetwork(cluster, { name, carriers });
  const { prober: broadcast } = await startAsker(lab, network, 'broadcast');
  const { prober: unicast } = await startAsker(lab, network, 'unicast');
  return { victim: carriers[0], network, broadcast, unicast };
}

async function noteLosses(prober: Prober, since: number): Promise<void> {
  const { lost, naks, exchanges } = await prober.tally(since);
  note('Broadcast exchanges lost', `${lost + naks} of ${exchanges}`);
}

export async function powerOff(lab: Lab, cluster: Cluster): Promise<void> {
  const { victim, network, broadcast, unicast } = await ownerBesideLeader(lab, cluster, 'ours');
  const deployment = await startBaseline(lab, cluster, 'deployment', victim);
  const pod = await startBaseline(lab, cluster, 'pod', victim);
  const { metadata: owner } = await network.owner();
  const finalizers = ['example.com/never-removed'];
  await cluster.api.client.patch(PODS, owner, { metadata: { finalizers } });
  await sleep(-WATCHED.from * 1_000);

  const faultAt = Date.now();
  await victim.powerOff();
  const [renewal, unreadyAt, removedAt, replacedAt] = await Promise.all([
    unicast.answered(),
    unready(cluster, victim),
    momentWhen('the pod is gone', async () => !(await cluster.api.client.get(PODS, owner))),
    momentWhen('two replicas serve', async () => {
      return (await network.agents()).filter(isServing).filter(isNotOn(victim)).length === 2;
    }),
  ]);
  const end = faultAt + WATCHED.to * 1_000;
  await sleep(end - Date.now());

  const row = async (title: string, detail: string, prober: Prober): Promise<Row> => {
    const exchanges = await prober.settled(faultAt + WATCHED.from * 1_000);
    const watched = exchanges.filter(({ started }) => started < end);
    return { title, detail, outages: outagesOf(watched, faultAt, WATCHED.to) };
  };
  const rows = await Promise.all([
    row('vm-dhcp', 'booting guests (broadcast)', broadcast),
    row('vm-dhcp', 'renewals (unicast)', unicast),
    row('One-replica Deployment', 'default tolerations', deployment),
    row('One bare pod', "the Go controller's arrangement", pod),
  ]);
  await noteLosses(broadcast, faultAt);
  report('Unicast renewal answered', faultAt, renewal.time, 6);
  report('Node marked unready', faultAt, unreadyAt);
  report('Pod with a foreign finalizer removed, after that', unreadyAt, removedAt, 2);
  report('Two replicas again, after that', unreadyAt, replacedAt, 10);
  for (const each of rows) {
    note(`No service: ${each.title}, ${each.detail}`, secondsLost(each, WATCHED.to));
  }

  const marks = Object.entries({
    'power off': faultAt,
    'node unready': unreadyAt,
    'two replicas again': replacedAt,
  }).map(([label, time]) => ({ label, at: (time - faultAt) / 1_000 }));
  await writeFile(join(CHECKOUT, PICTURE), drawTimeline({ ...WATCHED, rows, marks }));
  note('Timeline', PICTURE);
  await cluster.api.kubectl(['delete', 'pod/pod', 'deployment/deployment', '--wait=false']);
}

export async function powerOffWithApiStalled(lab: Lab, cluster: Cluster): Promise<void> {
  const { victim, broadcast, unicast } = await ownerBesideLeader(lab, cluster, 'stall');
  const faultAt = Date.now();
  cluster.api.freeze();
  await victim.powerOff();
  const renewal = await unicast.answered();
  await noteLosses(broadcast, faultAt);
  report('Unicast renewal answered', faultAt, renewal.time, 6);
}

export async function powerOffBoth(
  lab: Lab,
  cluster: Cluster,
  controllersLost: 1 | 2,
): Promise<void> {
  const [leader, follower, spare] = await nodesByRank(cluster);
  const carriers = controllersLost === 1 ? [leader, spare, follower] : [leader, follower, spare];
  const network = await serveNetwork(cluster, { name: `both-${controllersLost}`, carriers });
  const { vm, prober } = await startAsker(lab, network, 'broadcast');
  const victims = carriers.slice(0, 2);

  const faultAt = Date.now();
  await Promise.all(victims.map((node) => node.powerOff()));
  const [answer, ...unreadyAt] = await Promise.all([
    prober.answered({ address: vm.address, timeoutMs: 180_000 }),
    ...victims.map((node) => unready(cluster, node)),
  ]);
  report('Served from the third node', faultAt, answer.time);
  report(
    'The same, from when the first node was marked unready',
    Math.min(...unreadyAt),
    answer.time,
    10,
  );
}
