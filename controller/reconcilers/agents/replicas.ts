// How many replicas a pool runs, and which of them go when that number falls. A replica that does
// not hear the VLAN is kept and another is added, so a false alarm cannot interrupt DHCP.
import type { Node, Pod } from '../../../shared/kube/kinds.ts';
import { byAge, isDeleting } from '../../../shared/kube/object.ts';
import type { Network } from '../../../shared/resources/foreign.ts';
import type { IPPool } from '../../../shared/resources/ippool.ts';
import { carries, hasLabels, isHealthy, isReady } from '../../../shared/resources/nodes.ts';
import type { Replica } from '../../cluster/agent-hearing.ts';

const DEFAULT_REPLICAS = 2;
export const MOST_EXTRA_REPLICAS = 2;
/** An uplink that has failed once tends to fail again. */
export const EXTRAS_STAY_MS = 3 * 60_000;

export function replicasAskedBy(pool: IPPool | undefined): number {
  return pool?.spec?.agent?.replicas ?? DEFAULT_REPLICAS;
}

export interface NodeContext {
  nodes: { get(name: string): Node | undefined };
  network: Network | undefined;
}

export interface Fleet extends NodeContext {
  asked: number;
  /** The Deployment's pods. */
  replicas: Replica[];
  placement: Record<'carriers' | 'eligible' | 'available', ReadonlySet<string>>;
  /** What the Deployment has now. */
  live: Count | undefined;
  /** For how long every running replica has answered, and none has been deaf. */
  wellForMs: number;
}

export interface Count {
  total: number;
  /** How many of the replicas were added because others do not hear the VLAN. */
  extra: number;
}

export function countReplicas(fleet: Fleet): Count {
  const { replicas, live, wellForMs } = fleet;
  const usual = usualCount(fleet);
  const deaf = replicas.filter(({ hearing }) => hearing === 'deaf').length;
  const kept = wellForMs < EXTRAS_STAY_MS ? (live?.extra ?? 0) : 0;
  const room = Math.max(0, usableNodes(fleet) - usual);
  const extra = Math.min(Math.max(deaf, kept), MOST_EXTRA_REPLICAS, room);
  // A misplaced replica is removed only once another serves, so a second replica is needed.
  const least = replicas.some(({ pod }) => isMisplaced(pod, fleet)) ? 2 : 1;
  return { total: Math.max(usual + extra, least), extra };
}

/** A taint may be the first step of a drain, so it keeps the count from rising and never lowers it. */
function usualCount({ asked, placement, live }: Fleet): number {
  const { carriers, eligible } = placement;
  if (carriers.size === 0) return asked;
  const running = live ? live.total - live.extra : 0;
  return Math.min(asked, carriers.size, Math.max(eligible.size, running, 1));
}

/** An extra replica helps only on a node of its own. */
function usableNodes({ replicas, nodes, placement: { carriers, available } }: Fleet): number {
  const closedButInUse = replicas
    .filter(({ pod }) => !isDeleting(pod))
    .flatMap(({ pod }) => nodes.get(nodeOf(pod)) ?? [])
    .filter((node) => isReady(node))
    .map(({ metadata }) => metadata.name)
    .filter((name) => carriers.has(name) && !available.has(name));
  return available.size + new Set(closedButInUse).size;
}

export function areAllWell(replicas: Replica[]): boolean {
  return replicas.every(
    ({ pod, contact, hearing }) =>
      hearing !== 'deaf' && (contact === 'answers' || !pod.status?.podIP || isDeleting(pod)),
  );
}

/** The pods that are not being deleted already, with the one that is least needed first. */
export function leastNeededFirst(
  replicas: Replica[],
  owner: string | undefined,
  context: NodeContext,
): Pod[] {
  const isOwner = ({ pod }: Replica) => pod.metadata.name === owner;
  const oldestFirst = replicas
    .filter(({ pod }) => !isDeleting(pod))
    .sort((a, b) => Number(isOwner(b)) - Number(isOwner(a)) || byAge(a.pod, b.pod));
  const works = ({ pod, hearing }: Replica) =>
    !isMisplaced(pod, context) && (hearing === 'hears' || isHealthy(pod, context.nodes));
  const need = (replica: Replica) => {
    if (!works(replica)) return 0;
    const neighbours = oldestFirst.filter(({ pod }) => nodeOf(pod) === nodeOf(replica.pod));
    if (neighbours.find(works) !== replica) return 1;
    return { deaf: 2, unknown: 3, hears: 4 }[replica.hearing];
  };
  return oldestFirst
    .toReversed()
    .sort((a, b) => need(a) - need(b))
    .map(({ pod }) => pod);
}

export const nodeOf = (pod: Pod): string => pod.spec?.nodeName ?? '';

/** The scheduler looks at a node's labels only once, and they have changed since. */
export function isMisplaced(pod: Pod, { nodes, network }: NodeContext): boolean {
  const node = nodes.get(nodeOf(pod));
  if (!node || isDeleting(pod)) return false;
  return !carries(node, network) || !hasLabels(node, pod.spec?.nodeSelector);
}
