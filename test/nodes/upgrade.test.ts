// From the first release to today's and back, on real nodes and with guests that ask throughout.
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { startAsker } from '../../lab/audience.ts';
import { argv, waitUntil } from '../../lab/index.ts';
import { RELEASE } from '../../lab/nodes/cluster.ts';
import { IMAGE_TAG } from '../../lab/nodes/images.ts';
import { serveNetwork } from '../../lab/nodes/scenario.ts';
import { NAMESPACE } from '../../lab/served-network.ts';
import { sharedLab } from '../../lab/testing.ts';
import { PODS } from '../../shared/kube/kinds.ts';
import { CONFIGS } from '../../shared/resources/config.ts';
import { LAST_RELEASE, historyObstacle, RELEASE_IMAGES } from '../release/history.ts';
import { RELEASE_TREE } from '../release/history.ts';
import { addressesIn } from '../release/restore.ts';
import { emptyCluster, reportClusterOnFailure } from './cluster.ts';

const lab = sharedLab();
reportClusterOnFailure();

describe.skipIf(await historyObstacle())(`release ${LAST_RELEASE}`, () => {
  let cluster, network, booting, renewing;

  beforeAll(async () => {
    cluster = await emptyCluster();
    await Promise.all(cluster.nodes.map((node) => node.importImages(RELEASE_IMAGES)));
    await cluster.installRelease({ chart: join(RELEASE_TREE, 'chart'), tag: LAST_RELEASE });
    network = await serveNetwork(cluster, { name: 'upgraded', carriers: cluster.nodes });
    booting = await startAsker(lab, network, 'broadcast');
    renewing = await startAsker(lab, network, 'unicast');
  });

  /** Makes a change, waits until every pod runs `tag`, and checks that the guests saw none of it. */
  async function expectUnnoticed(change, tag) {
    const addresses = async () => addressesIn(await cluster.api.client.list(CONFIGS));
    const before = await addresses();
    const started = Date.now();
    await change();

    const runsTag = ({ spec }) => spec.containers[0].image.endsWith(`:${tag}`);
    await network.agentsSettle(2, runsTag);
    await waitUntil('the other controllers have gone', async () =>
      (await cluster.api.client.list(PODS, { namespace: NAMESPACE })).every(runsTag),
    );
    const { address } = await network.addVm(`under-${tag}`);
    await renewing.prober.answered();

    expect(await addresses()).toMatchObject(before);
    expect(Object.values(before)).not.toContain(address);
    expect(await booting.prober.tally(started)).toMatchObject({
      lost: 0,
      naks: 0,
      addresses: [booting.vm.address],
    });
    expect(await renewing.prober.tally(started)).toMatchObject({
      naks: 0,
      addresses: [renewing.vm.address],
    });
  }

  test("upgrades to today's with nobody renumbered and no broadcast lost", () =>
    expectUnnoticed(() => cluster.installChart(), IMAGE_TAG));

  test('comes back by helm rollback, likewise', () =>
    expectUnnoticed(
      () => cluster.api.helm(argv`rollback ${RELEASE} --namespace ${NAMESPACE} --wait`),
      LAST_RELEASE,
    ));
});
