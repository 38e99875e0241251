// Faults that Kubernetes does not notice: every node and every pod stays Ready.
import { startAsker } from '../../../lab/audience.ts';
import type { Lab } from '../../../lab/index.ts';
import type { Cluster } from '../../../lab/nodes/cluster.ts';
import {
  cutPodFromApi,
  hearersOfRouter,
  nodesByRank,
  serveNetwork,
  serveRoutedNetwork,
  statusOf,
  untilFollowed,
} from '../../../lab/nodes/scenario.ts';
import { momentWhen, noteLosses, report } from './figures.ts';

export async function cutUplink(lab: Lab, cluster: Cluster): Promise<void> {
  const carriers = await nodesByRank(cluster);
  const [victim, ...others] = carriers;
  const network = await serveRoutedNetwork(lab, cluster, { name: 'uplink', carriers });
  const { prober: broadcast } = await startAsker(lab, network, 'broadcast');
  const { prober: unicast } = await startAsker(lab, network, 'unicast');
  await untilFollowed(network);

  const faultAt = Date.now();
  await victim.cutUplink(network.vlan);
  const [renewal, helpedAt] = await Promise.all([
    unicast.answered(),
    momentWhen('two replicas hear', async () => (await hearersOfRouter(network, others)) === 2),
  ]);
  await noteLosses(broadcast, faultAt);
  report('Unicast renewal answered', faultAt, renewal.time, 6);
  report('Two hearing replicas again', faultAt, helpedAt, 60);
}

export async function cutUplinks(lab: Lab, cluster: Cluster): Promise<void> {
  const carriers = await nodesByRank(cluster);
  const network = await serveNetwork(cluster, { name: 'uplinks', carriers });
  const { prober: broadcast } = await startAsker(lab, network, 'broadcast');
  const { prober: unicast } = await startAsker(lab, network, 'unicast');
  await untilFollowed(network);

  const faultAt = Date.now();
  await Promise.all(carriers.slice(0, 2).map((node) => node.cutUplink(network.vlan)));
  const patiently = { timeoutMs: 180_000 };
  const [answer, renewal] = await Promise.all([
    broadcast.answered(patiently),
    unicast.answered(patiently),
  ]);
  report('Served from the third node', faultAt, answer.time, 60);
  report('Unicast renewal answered', faultAt, renewal.time, 60);
}

export async function cutOwnerFromApi(lab: Lab, cluster: Cluster): Promise<void> {
  const network = await serveNetwork(cluster, { name: 'owner-api', carriers: cluster.nodes });
  const { prober } = await startAsker(lab, network, 'broadcast');
  await untilFollowed(network);
  const owner = await network.owner();

  const faultAt = Date.now();
  await cutPodFromApi(cluster, owner);
  const successor = await network.owner(({ metadata }) => metadata.uid !== owner.metadata.uid);
  const handedOverAt = await momentWhen('the owner has given way', async () => {
    const statuses = await Promise.all([owner, successor].map(statusOf));
    return statuses.map(({ role }) => role).join() === 'standby,owner';
  });
  await noteLosses(prober, faultAt);
  report('The standby alone owns the server address', faultAt, handedOverAt, 60);
}
