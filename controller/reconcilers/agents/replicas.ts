// How many replicas a pool runs, and which of them go when that number falls. A deaf replica is
// never removed for it. One more is added, so false evidence costs a pod and never an answer.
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

export interface Site {
  nodes: { get(name: string): Node | undefined };
  network: Network | undefined;
}

export interface Fleet extends Site {
  asked: number;
  /** The Deployment's pods. */
  replicas: Replica[];
  placement: Record<'carriers' | 'eligible' | 'takers', ReadonlySet<string>>;
  /** What the Deployment has now. */
  live: Count | undefined;
  /** For how long every running replica has answered, and none has been deaf. */
  calmForMs: number;
}

export interface Count {
  total: number;
  /** How many of them are there because of deaf ones. */
  extra: number;
}

export function countReplicas(fleet: Fleet): Count {
  const { replicas, live, calmForMs } = fleet;
  const usual = usualCount(fleet);
  const deaf = replicas.filter(({ hearing }) => hearing === 'deaf').length;
  const kept = calmForMs < EXTRAS_STAY_MS ? (live?.extra ?? 0) : 0;
  const room = Math.max(0, usableNodes(fleet) - usual);
  const extra = Math.min(Math.max(deaf, kept), MOST_EXTRA_REPLICAS, room);
  // A misplaced replica goes only once another serves, so even a lone one needs company.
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
function usableNodes({ replicas, nodes, placement: { carriers, takers } }: Fleet): number {
  const closedButInUse = replicas
    .filter(({ pod }) => !isDeleting(pod))
    .flatMap(({ pod }) => nodes.get(nodeOf(pod)) ?? [])
    .filter((node) => isReady(node))
    .map(({ metadata }) => metadata.name)
    .filter((name) => carriers.has(name) && !takers.has(name));
  return takers.size + new Set(closedButInUse).size;
}

export function isCalm(replicas: Replica[]): boolean {
  return replicas.every(
    ({ pod, contact, hearing }) =>
      hearing !== 'deaf' && (contact === 'answers' || !pod.status?.podIP || isDeleting(pod)),
  );
}

/** The pods that are not being deleted already, with the one that is least needed first. */
export function byNeed(replicas: Replica[], owner: string | undefined, site: Site): Pod[] {
  const isOwner = ({ pod }: Replica) => pod.metadata.name === owner;
  const bySeniority = replicas
    .filter(({ pod }) => !isDeleting(pod))
    .sort((a, b) => Number(isOwner(b)) - Number(isOwner(a)) || byAge(a.pod, b.pod));
  const works = ({ pod, hearing }: Replica) =>
    !isMisplaced(pod, site) && (hearing === 'hears' || isHealthy(pod, site.nodes));
  const need = (replica: Replica) => {
    if (!works(replica)) return 0;
    const neighbours = bySeniority.filter(({ pod }) => nodeOf(pod) === nodeOf(replica.pod));
    if (neighbours.find(works) !== replica) return 1;
    return { deaf: 2, unknown: 3, hears: 4 }[replica.hearing];
  };
  return bySeniority
    .toReversed()
    .sort((a, b) => need(a) - need(b))
    .map(({ pod }) => pod);
}

export const nodeOf = (pod: Pod): string => pod.spec?.nodeName ?? '';

/** The scheduler looks at a node's labels only once, and they have changed since. */
export function isMisplaced(pod: Pod, { nodes, network }: Site): boolean {
  const node = nodes.get(nodeOf(pod));
  if (!node || isDeleting(pod)) return false;
  return !carries(node, network) || !hasLabels(node, pod.spec?.nodeSelector);
}
