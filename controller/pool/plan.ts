// A pool's next status: its ledger, its owner and its conditions.
import type { Mac } from '../../shared/address.ts';
import { isDeleting, keyOf, timestamp } from '../../shared/kube/object.ts';
import { conditionOf } from '../../shared/resources/conditions.ts';
import { networkOf, type IPPool, type IPPoolStatus } from '../../shared/resources/ippool.ts';
import { deploymentNameOf } from '../agents/identity.ts';
import { reportOnAgents } from '../agents/report.ts';
import type { Cluster } from '../cluster.ts';
import { someOf, unless, withConditions, type Verdict } from '../conditions.ts';
import { same } from '../same.ts';
import { allocate, type Allocation, type Sightings } from './allocator.ts';
import { holdingLimit, ledgerOf, writeLedger } from './ledger.ts';
import { standingOf, type Standing } from './standing.ts';

export interface PoolPolicy {
  /** False with `--no-agent`. */
  runsAgents: boolean;
  /** The installed CRD would drop `released` and `hostnames`. */
  oldCrds: boolean;
}

export interface PoolPlan {
  status: IPPoolStatus;
  standing: Standing;
  sightings: Sightings;
  /** How many addresses are given out or taken back. */
  changes: number;
  recheckInMs: number | undefined;
}

const WAITING_FOR_AGENTS = 'WaitingForAgents';
const PAUSED = { reason: 'Paused', message: 'spec.paused is true' };

/** The pool is being deleted and no config needs it any more, so its agents are to go. */
export function isRetired(pool: IPPool): boolean {
  return isDeleting(pool) && conditionOf(pool, 'Stopped')?.reason === WAITING_FOR_AGENTS;
}

export function planPool(
  pool: IPPool,
  cluster: Cluster,
  { policy, sightings, now }: { policy: PoolPolicy; sightings: Sightings; now: number },
): PoolPlan {
  const standing = standingOf(pool, cluster);
  const { addressing, inCharge } = standing;
  const ledger = ledgerOf(pool);
  const claims = inCharge ? cluster.claimsOn(networkOf(pool)) : [];
  const allocation = allocate({
    ledger,
    standing,
    claims,
    awaitsConfig: (mac) => cluster.awaitsConfig(networkOf(pool), mac),
    limit: holdingLimit(pool),
    sightings,
    now,
  });
  const { holdings, holders } = allocation;

  let ipv4 = pool.status?.ipv4;
  if (inCharge && (ledger.exists || addressing)) {
    const vmNameOf = (mac: Mac) => holders.get(mac)?.config.spec?.vmName;
    ipv4 = writeLedger(pool, { holdings, addressing, vmNameOf, now });
    if (policy.oldCrds) ipv4 = { ...ipv4, released: undefined, hostnames: undefined };
  }

  const stopped = whetherStopped(pool, allocation, cluster);
  const agents = reportOnAgents(pool, cluster, policy.runsAgents);
  const verdicts = {
    Registered: unless(standing.fault),
    CacheReady: whetherServed(pool, standing, stopped),
    AgentReady: agents.ready,
    Stopped: stopped,
  };
  const status: IPPoolStatus = {
    ipv4,
    agentPodRef: agents.owner,
    conditions: withConditions(pool.status?.conditions, verdicts, now),
    lastUpdate: same(ipv4, pool.status?.ipv4) ? pool.status?.lastUpdate : timestamp(now),
  };

  let kept = 0;
  for (const [ip, mac] of holdings) if (ledger.holdings.get(ip) === mac) kept++;
  return {
    status,
    standing,
    sightings: allocation.sightings,
    changes: Math.max(holdings.size, ledger.holdings.size) - kept,
    recheckInMs: allocation.recheckInMs,
  };
}

/** While a pool is being deleted, this also says what it waits for. */
function whetherStopped(pool: IPPool, allocation: Allocation, cluster: Cluster): Verdict {
  const paused = pool.spec?.paused ?? false;
  if (!isDeleting(pool)) return paused ? { holds: true, ...PAUSED } : { holds: false };

  const { namespace = '' } = pool.metadata;
  const home = cluster.namespaces.get(namespace);
  // Holders elsewhere would keep a terminating namespace for ever.
  const localOnly = !home || isDeleting(home);
  const holders = [...allocation.holdings.values()]
    .flatMap((mac) => allocation.holders.get(mac)?.config.metadata ?? [])
    .filter((config) => !localOnly || config.namespace === namespace);
  if (holders.length > 0) {
    const names = someOf([...new Set(holders.map(keyOf))]);
    const message = `deletion waits for the configs that hold addresses: ${names}`;
    return { holds: paused, reason: 'WaitingForHolders', message };
  }
  const pods = cluster.agentPods(deploymentNameOf(pool.metadata)).map((pod) => pod.metadata.name);
  const message = `deletion waits for the agent pods to stop: ${someOf(pods) || 'none is left'}`;
  return { holds: true, reason: WAITING_FOR_AGENTS, message };
}

/** Agents stop when this is false, so a fault never makes it so on a pool that was serving. */
function whetherServed(pool: IPPool, standing: Standing, stopped: Verdict): Verdict {
  if (pool.spec?.paused) return unless(PAUSED);
  if (stopped.holds) return unless({ reason: 'Deleting', message: 'the pool is being deleted' });
  const before = conditionOf(pool, 'CacheReady');
  const resuming = before?.reason === PAUSED.reason && standing.inCharge && ledgerOf(pool).exists;
  if (standing.addressing || before?.status === 'True' || resuming) return { holds: true };
  return unless({ reason: 'NotRegistered', message: 'see the Registered condition' });
}
