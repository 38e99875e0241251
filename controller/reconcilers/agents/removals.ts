// Decides which of one group's agent pods must go.
import type { Pod } from '../../../shared/kube/kinds.ts';
import { isGoPod } from '../../../shared/resources/agent-names.ts';
import type { RemovalReason } from '../../../shared/resources/conditions.ts';
import { isHealthy, isReady } from '../../../shared/resources/nodes.ts';
import type { Replica } from '../../cluster/agent-hearing.ts';
import type { Placement } from './placement.ts';
import { leastNeededFirst, isMisplaced, nodeOf, type NodeContext } from './replicas.ts';

export interface Removal {
  pod: Pod;
  reason: RemovalReason;
  /** Completes "Removed agent pod NAME: ". */
  why: string;
  /** Strip its finalizers and do not wait for its kubelet. */
  force?: boolean;
  /** The pod is removed only after the removal has been planned for this long. */
  afterMs?: number;
}

export interface Group extends NodeContext {
  /** All its pods, in whichever namespace. */
  replicas: Replica[];
  /** Whether a pod is the present Deployment's. */
  isPresent: (pod: Pod) => boolean;
  placement: Pick<Placement, 'available' | 'schedulable'>;
  owner: string | undefined;
  /** The pool is gone, or waits only for its agents. */
  retired: boolean;
  /** The pool keeps its agents on their image. */
  keepsImage: boolean;
}

const STUCK_AFTER_MS = 10_000;
/** Nodes that fail together are marked unready one by one. This delay lets the others be marked first. */
const NODE_LOSS_DELAY_MS = 750;

export function planRemovals(group: Group): Removal[] {
  const needed = group.replicas.flatMap(({ pod }) => mustGo(pod, group) ?? []);
  return needed.length > 0 ? needed : [shouldMove(group) ?? []].flat();
}

function mustGo(pod: Pod, group: Group): Removal | undefined {
  const { nodeName } = pod.spec ?? {};
  const node = group.nodes.get(nodeName ?? '');
  // When no node could take the pod, the fault is more likely the control plane's than the node's.
  const stranded = nodeName && !(node && isReady(node));
  if (stranded && group.placement.available.size > 0) {
    const lost = { pod, force: true, afterMs: NODE_LOSS_DELAY_MS };
    return node
      ? { ...lost, reason: 'NodeNotReady', why: `node ${nodeName} is not ready` }
      : { ...lost, reason: 'NodeDeleted', why: `node ${nodeName} is gone` };
  }
  // The deletion's timestamp is from the API server's clock, so the grace is timed from here.
  const { deletionTimestamp, deletionGracePeriodSeconds = 0 } = pod.metadata;
  if (deletionTimestamp) {
    const afterMs = deletionGracePeriodSeconds * 1_000 + STUCK_AFTER_MS;
    const why = 'it did not stop in time';
    return { pod, reason: 'StuckTerminating', why, force: true, afterMs };
  }
  if (group.retired) return { pod, reason: 'PoolDeleted', why: 'its pool is deleted' };
  const { phase, reason = phase } = pod.status ?? {};
  if (phase === 'Failed' || phase === 'Succeeded') {
    return { pod, reason: 'PodFailed', why: `it has ended (${reason})` };
  }
  return undefined;
}

/** Chooses at most one working pod to remove, and only while another pod serves equally well. */
function shouldMove(group: Group): Removal | undefined {
  const { replicas, nodes, keepsImage } = group;
  const present = replicas.filter(({ pod }) => group.isPresent(pod));
  const healthy = present.filter(({ pod }) => isHealthy(pod, nodes));
  const isCovered = (one: Replica) =>
    healthy.some((other) => other !== one && (other.hearing !== 'deaf' || one.hearing === 'deaf'));

  const go = replicas.find(({ pod }) => isGoPod(pod));
  if (go && !keepsImage && isCovered(go)) {
    return { pod: go.pod, reason: 'Superseded', why: "the pool's new agents are ready" };
  }
  const misplaced = replicas.find((one) => isMisplaced(one.pod, group) && isCovered(one))?.pod;
  if (misplaced) {
    const why = `node ${nodeOf(misplaced)} no longer carries the network or matches the node selector`;
    return { pod: misplaced, reason: 'Misplaced', why };
  }
  return healthy.length === replicas.length ? sharesNode(group) : undefined;
}

/** The scheduler never moves a running pod, so replicas that had to share a node stay there. */
function sharesNode(group: Group): Removal | undefined {
  const pods = leastNeededFirst(group.replicas, group.owner, group);
  const pod = pods.find((one) => pods.some((it) => it !== one && nodeOf(it) === nodeOf(one)));
  if (!pod) return undefined;
  // While a taint is still being lifted, the replacement would land on the same node again.
  const spare = [...group.placement.schedulable].find((name) => !pods.map(nodeOf).includes(name));
  const why = `it shares node ${nodeOf(pod)} with another replica, and ${spare} is free`;
  return spare ? { pod, reason: 'SharedNode', why } : undefined;
}
