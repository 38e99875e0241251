// Which nodes can run a pool's agents.
import type { V1Toleration } from '@kubernetes/client-node';
import type { Node } from '../../../shared/kube/kinds.ts';
import type { Network } from '../../../shared/resources/foreign.ts';
import { carries, isReady } from '../../../shared/resources/nodes.ts';

/** Kubernetes sets these to follow a node's state, so they come and go. */
const STATE_TAINT = /^node\.(cloudprovider\.)?kubernetes\.io\//;

export interface Placement {
  /** The nodes that agents may run on, whatever their state just now. */
  carriers: Node[];
  /** Those of them that could start an agent now. */
  takers: Node[];
}

export function placementOf(
  nodes: Node[],
  network: Network | undefined,
  tolerations: V1Toleration[] = [],
): Placement {
  const barriers = (node: Node) =>
    (node.spec?.taints ?? []).filter(
      ({ key, value = '', effect }) =>
        effect !== 'PreferNoSchedule' &&
        !tolerations.some(
          (each) =>
            (!each.effect || each.effect === effect) &&
            (!each.key || each.key === key) &&
            (each.operator === 'Exists' || (each.value ?? '') === value),
        ),
    );
  const carriers = nodes.filter(
    (node) => carries(node, network) && barriers(node).every(({ key }) => STATE_TAINT.test(key)),
  );
  // The taints for readiness and cordons trail the fields that they mirror, so the fields decide.
  const mirrored = /\/(not-ready|unreachable|unschedulable)$/;
  const takers = carriers.filter(
    (node) =>
      isReady(node) &&
      !node.spec?.unschedulable &&
      barriers(node).every(({ key }) => mirrored.test(key)),
  );
  return { carriers, takers };
}
