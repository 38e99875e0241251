// What is read from nodes, and from the pods on them.
import type { Node, Pod } from '../kube/kinds.ts';
import { isDeleting } from '../kube/object.ts';
import type { Network } from './foreign.ts';
import { ANNOTATION, GROUP, LABEL } from './names.ts';

/** The label that a node must have, as `true`, to carry this network; undefined if every node does. */
export function carrierLabelOf(network: Network | undefined): string | undefined {
  const clusterNetwork = network?.metadata.labels?.[LABEL.clusterNetwork];
  return clusterNetwork ? `${GROUP}/${clusterNetwork}` : undefined;
}

export function carries(node: Node, network: Network | undefined): boolean {
  const label = carrierLabelOf(network);
  return label === undefined || node.metadata.labels?.[label] === 'true';
}

export function hasLabels({ metadata }: Node, labels: Record<string, string> = {}): boolean {
  return Object.entries(labels).every(([key, value]) => metadata.labels?.[key] === value);
}

/** The resource that a pod on this network must request. Without a domain it would be `cpu` or such. */
export function deviceOf(network: Network | undefined): string | undefined {
  const name = network?.metadata.annotations?.[ANNOTATION.resourceName];
  return name?.includes('/') ? name : undefined;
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
