// Which nodes can run a pool's agents.
import type { V1Toleration } from '@kubernetes/client-node';
import type { Node, Pod } from '../../shared/kube/kinds.ts';
import { isDeleting } from '../../shared/kube/object.ts';
import type { Network } from '../../shared/resources/foreign.ts';
import { GROUP, LABEL } from '../../shared/resources/names.ts';
import { same } from '../same.ts';

/** Kubernetes sets these to follow a node's state, so they come and go. */
const STATE_TAINT = /^node\.(cloudprovider\.)?kubernetes\.io\//;

/** The label that a node must have, as `true`, to carry this network; undefined if every node does. */
export function carrierLabelOf(network: Network | undefined): string | undefined {
  const clusterNetwork = network?.metadata.labels?.[LABEL.clusterNetwork];
  return clusterNetwork ? `${GROUP}/${clusterNetwork}` : undefined;
}

export function carries(node: Node, network: Network | undefined): boolean {
  const label = carrierLabelOf(network);
  return label === undefined || node.metadata.labels?.[label] === 'true';
}

export function isReady({ status }: Node | Pod): boolean {
  return (
    status?.conditions?.some((each) => each.type === 'Ready' && each.status === 'True') ?? false
  );
}

/** A dead node's pods go on showing Ready for a while, so the node has a say. */
export function isHealthy(pod: Pod, nodes: { get(name: string): Node | undefined }): boolean {
  const node = nodes.get(pod.spec?.nodeName ?? '');
  return isReady(pod) && !isDeleting(pod) && (!node || isReady(node));
}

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

/** False for a heartbeat. */
export function placementChanged(now: Node | undefined, before: Node | undefined): boolean {
  if (!now || !before) return true;
  return (
    isReady(now) !== isReady(before) ||
    !same(now.spec, before.spec) ||
    !same(now.metadata.labels, before.metadata.labels)
  );
}
