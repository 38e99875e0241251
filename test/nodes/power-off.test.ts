import { expect, test } from 'vitest';
import { startAsker, startTenant } from '../../lab/audience.ts';
import { bootGuest } from '../../lab/index.ts';
import {
  isNotOn,
  isOn,
  LEASE_SECONDS,
  nodesByRank,
  runReplicas,
  serveNetwork,
  untilFollowed,
} from '../../lab/nodes/scenario.ts';
import { leaderName } from '../../lab/served-network.ts';
import { testLab } from '../../lab/testing.ts';
import { sleep } from '../../shared/clock.ts';
import { EVENTS } from '../../shared/kube/kinds.ts';
import { conditionOf } from '../../shared/resources/conditions.ts';
import { cleanCluster, reportClusterOnFailure } from './cluster.ts';

reportClusterOnFailure();

/** A pool whose owner shares a node with the leading controller, and guests of every kind. */
async function ownerBesideLeader(name) {
  const lab = testLab();
  const cluster = await cleanCluster();
  const carriers = await nodesByRank(cluster);
  const network = await serveNetwork(cluster, { name, carriers });
  const [broadcast, unicast, tenant, stopped] = await Promise.all([
    startAsker(lab, network, 'broadcast'),
    startAsker(lab, network, 'unicast'),
    startTenant(lab, network),
    network.addVm(`${name}-stopped`),
  ]);
  const [victim] = await nodesByRank(cluster);
  const owner = await network.owner();
  expect(owner.spec.nodeName).toBe(victim.name);

  const expectNoGuestSuffered = async (since) => {
    const expected = { lost: 0, naks: 0, addresses: [broadcast.vm.address] };
    expect(await broadcast.prober.tally(since)).toMatchObject(expected);
    const renewed = { naks: 0, addresses: [unicast.vm.address] };
    expect(await unicast.prober.tally(since)).toMatchObject(renewed);
    expect(tenant.lostAddress).toBe(false);
  };
  /** Lasts until the lease that dhclient holds now has run out. */
  const outliveLease = async () => {
    const before = tenant.renewals;
    await sleep((LEASE_SECONDS + 1) * 1_000);
    return tenant.renewals - before;
  };
  const guests = { unicast, stopped, expectNoGuestSuffered, outliveLease };
  return { lab, cluster, network, victim, owner, ...guests };
}

test('no broadcast exchange is lost when the node of the owner and the leader loses power', async () => {
  const { lab, cluster, network, victim, owner, ...guests } = await ownerBesideLeader('power');
  const oldLeader = await leaderName(cluster.api);
  const cacheReady = conditionOf(await network.pool(), 'CacheReady');
  const since = Date.now();

  await victim.powerOff();
  const renewals = guests.outliveLease();

  expect(await bootGuest(lab, guests.stopped)).toBe(guests.stopped.address);
  await guests.unicast.prober.answered();
  // Kubernetes has noticed nothing yet, so the standby took over by itself.
  expect(await cluster.isReady(victim)).toBe(true);

  const newcomer = await network.addVm('power-newcomer');
  expect(await leaderName(cluster.api)).not.toBe(oldLeader);
  expect(await bootGuest(lab, newcomer)).toBe(newcomer.address);

  const agents = await network.agentsSettle(2, isNotOn(victim));
  expect(new Set(agents.map((pod) => pod.spec.nodeName)).size).toBe(2);
  await network.owner(isNotOn(victim));
  expect(await renewals).toBeGreaterThan(0);
  await guests.expectNoGuestSuffered(since);
  expect(conditionOf(await network.pool(), 'CacheReady')).toEqual(cacheReady);
  const events = await cluster.api.client.list(EVENTS, { fieldSelector: 'reason=NodeNotReady' });
  expect(events.map(({ message }) => message)).toContainEqual(
    expect.stringContaining(owner.metadata.name),
  );
});

test('nor when the API server stalls at the same moment', async () => {
  const { lab, cluster, network, victim, ...guests } = await ownerBesideLeader('stall');
  const since = Date.now();

  cluster.api.freeze();
  await victim.powerOff();
  const renewals = guests.outliveLease();

  expect(await bootGuest(lab, guests.stopped)).toBe(guests.stopped.address);
  await guests.unicast.prober.answered();
  expect(await renewals).toBeGreaterThan(0);
  // By now the survivor counts itself stale, and still it answers both ways.
  await guests.unicast.prober.answered();
  await guests.expectNoGuestSuffered(since);

  cluster.api.thaw();
  const newcomer = await network.addVm('stall-newcomer');
  expect(await bootGuest(lab, newcomer)).toBe(newcomer.address);
  await guests.expectNoGuestSuffered(since);
});

test("the third node serves the same addresses when both agents' nodes lose power", async () => {
  const lab = testLab();
  const cluster = await cleanCluster();
  // These two also hold both controllers, so one must start afresh before any agent is moved.
  const [first, second, third] = await nodesByRank(cluster);
  const network = await serveNetwork(cluster, { name: 'both', carriers: [first, second, third] });
  const askers = await Promise.all([
    startAsker(lab, network, 'broadcast'),
    startAsker(lab, network, 'unicast'),
  ]);
  await network.agentsSettle(2, isOn(first, second));

  await Promise.all([first.powerOff(), second.powerOff()]);

  await network.owner(isOn(third));
  for (const { vm, prober } of askers) {
    await prober.answered();
    expect(await prober.tally()).toMatchObject({ naks: 0, addresses: [vm.address] });
  }
});

test('with the leader alive, two replicas are replaced before Kubernetes notices, and three lose nothing', async () => {
  const lab = testLab();
  const cluster = await cleanCluster();
  const [leader, ...victims] = await nodesByRank(cluster);
  const [two, three] = await Promise.all(
    [2, 3].map(async (replicas) => {
      const name = `replicas-${replicas}`;
      const network = await serveNetwork(cluster, { name, carriers: [...victims, leader] });
      await runReplicas(cluster, network, replicas);
      await untilFollowed(network);
      return startAsker(lab, network, 'broadcast');
    }),
  );
  const since = Date.now();

  await Promise.all(victims.map((node) => node.powerOff()));

  await two.prober.answered({ address: two.vm.address, timeoutMs: 60_000 });
  expect(await Promise.all(victims.map((node) => cluster.isReady(node)))).toEqual([true, true]);
  expect(await three.prober.tally(since)).toMatchObject({ lost: 0, naks: 0 });
});
