// Decides which of one group's agent pods must go.
import type { Node, Pod } from '../../../shared/kube/kinds.ts';
import { byAge, isDeleting } from '../../../shared/kube/object.ts';
import { isGoPod } from '../../../shared/resources/agent-names.ts';
import type { RemovalReason } from '../../../shared/resources/conditions.ts';
import type { Network } from '../../../shared/resources/foreign.ts';
import { carries, isHealthy, isReady } from '../../../shared/resources/nodes.ts';

export interface Removal {
  pod: Pod;
  reason: RemovalReason;
  /** Completes "Removed agent pod NAME: ". */
  why: string;
  /** Strip its finalizers and do not wait for its kubelet. */
  force?: boolean;
  /** Not before this time, in epoch milliseconds. */
  from?: number;
}

export interface Group {
  pods: Pod[];
  nodes: { get(name: string): Node | undefined };
  /** The nodes that could start one of these agents now. */
  takers: Node[];
  network: Network | undefined;
  owner: string | undefined;
  /** The pool is gone, or waits only for its agents. */
  retired: boolean;
  /** The pool keeps its agents on their image. */
  held: boolean;
}

const STUCK_AFTER_MS = 10_000;

export function planRemovals(group: Group): Removal[] {
  const needed = group.pods.flatMap((pod) => mustGo(pod, group) ?? []);
  return needed.length > 0 ? needed : [shouldMove(group) ?? []].flat();
}

function mustGo(pod: Pod, group: Group): Removal | undefined {
  const { nodeName } = pod.spec ?? {};
  const node = group.nodes.get(nodeName ?? '');
  // When no node could take the pod, the fault is more likely the control plane's than the node's.
  const stranded = nodeName && !(node && isReady(node));
  if (stranded && group.takers.length > 0) {
    return node
      ? { pod, reason: 'NodeNotReady', why: `node ${nodeName} is not ready`, force: true }
      : { pod, reason: 'NodeDeleted', why: `node ${nodeName} is gone`, force: true };
  }
  const { deletionTimestamp } = pod.metadata;
  if (deletionTimestamp) {
    const from = Date.parse(deletionTimestamp) + STUCK_AFTER_MS;
    return { pod, reason: 'StuckTerminating', why: 'it did not stop in time', force: true, from };
  }
  if (group.retired) return { pod, reason: 'PoolDeleted', why: 'its pool is deleted' };
  const { phase, reason = phase } = pod.status ?? {};
  if (phase === 'Failed' || phase === 'Succeeded') {
    return { pod, reason: 'PodFailed', why: `it has ended (${reason})` };
  }
  return undefined;
}

/** At most one pod that still works, and only while another is there to serve. */
function shouldMove({ pods, nodes, takers, network, owner, held }: Group): Removal | undefined {
  const ours = pods.filter((pod) => !isGoPod(pod) && isHealthy(pod, nodes));
  const nodeOf = (pod: Pod) => pod.spec?.nodeName ?? '';
  const covered = (pod: Pod) => ours.some((other) => other !== pod);

  const goPod = pods.find(isGoPod);
  if (goPod && !held && covered(goPod)) {
    return { pod: goPod, reason: 'Superseded', why: "the pool's new agents are ready" };
  }
  const misplaced = pods.find((pod) => isMisplaced(pod, nodes, network) && covered(pod));
  if (misplaced) {
    const why = `node ${nodeOf(misplaced)} no longer carries the network`;
    return { pod: misplaced, reason: 'Misplaced', why };
  }

  // The scheduler never moves a running pod, so replicas that had to share a node stay there.
  const [first, second] = ours.toSorted(byAge);
  if (!first || !second || pods.length !== 2 || nodeOf(first) !== nodeOf(second)) return undefined;
  // While a taint is still being lifted, the replacement would land on the same node again.
  const spare = takers.find(
    ({ metadata, spec }) =>
      metadata.name !== nodeOf(first) &&
      !spec?.taints?.some(({ key }) => key.startsWith('node.kubernetes.io/')),
  );
  const why = `both replicas are on node ${nodeOf(first)}, and ${spare?.metadata.name} is free`;
  return (
    spare && { pod: second.metadata.name === owner ? first : second, reason: 'SharedNode', why }
  );
}

export function isMisplaced(
  pod: Pod,
  nodes: Group['nodes'],
  network: Network | undefined,
): boolean {
  const node = nodes.get(pod.spec?.nodeName ?? '');
  return node !== undefined && !carries(node, network) && !isDeleting(pod);
}
