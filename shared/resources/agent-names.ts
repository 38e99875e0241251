// The names and labels by which agents are known. A pool's agents form a group, named after its
// Deployment. That name is derived from the pool's, so nothing needs a label in order to be found.
import { digest } from '../digest.ts';
import type { Pod } from '../kube/kinds.ts';
import type { ObjectRef } from '../kube/object.ts';
import { LABEL } from './names.ts';

const POD_NAME = /^(?<group>.+-[0-9a-f]{8}-agent)-(?:(?<hash>[a-z0-9]+)-[a-z0-9]{5}$)?/;

export const AGENT_PORT = { name: 'metrics', containerPort: 8080 };

/** A name may have 253 characters, and a label's value only 63. */
export function labelValue(name: string): string {
  return name.length <= 63 ? name : `${name.slice(0, 54)}-${digest(name, 8)}`;
}

export function poolLabelsOf({ namespace = '', name }: ObjectRef): Record<string, string> {
  return { [LABEL.poolNamespace]: namespace, [LABEL.poolName]: labelValue(name) };
}

export function agentLabelsOf(pool: ObjectRef): Record<string, string> {
  return { [LABEL.component]: 'agent', ...poolLabelsOf(pool) };
}

/**
 * The digest keeps pools `a-b/c` and `a/b-c` apart. At 45 characters or fewer, the name survives
 * whole as the prefix of its pods' names.
 */
export function deploymentNameOf({ namespace = '', name }: ObjectRef): string {
  const readable = `${namespace}-${name}`.replaceAll('.', '-').slice(0, 30).replace(/-+$/, '');
  return `${readable}-${digest(`${namespace}/${labelValue(name)}`, 8)}-agent`;
}

/** The group that these labels put an object in. */
export function groupByLabels(labels: Record<string, string> = {}): string | undefined {
  const [namespace, name] = [labels[LABEL.poolNamespace], labels[LABEL.poolName]];
  if (labels[LABEL.component] !== 'agent' || !namespace || !name) return undefined;
  return deploymentNameOf({ namespace, name });
}

/** The pod's group, or undefined if it is no agent and must never be touched. */
export function agentGroupOf({ metadata, spec }: Pod, serviceAccount: string): string | undefined {
  const named = POD_NAME.exec(metadata.name)?.groups?.group;
  if (named && spec?.serviceAccountName === serviceAccount) return named;
  return groupByLabels(metadata.labels);
}

/** The label by which a ReplicaSet knows this pod, recovered from its name. */
export function templateHashOf({ metadata }: Pod): string | undefined {
  return metadata.generateName && POD_NAME.exec(metadata.name)?.groups?.hash;
}

/** For a pod in a group: whether it is the Go controller's. A Deployment's pods end at random. */
export function isGoPod({ metadata }: Pod): boolean {
  return metadata.name.endsWith('-agent');
}

export function goPodNameOf({ namespace, name }: ObjectRef): string {
  return `${namespace}-${name}-agent`;
}

/**
 * The Go controller's pod. A stranger may have its name, and so may another pool's, so its labels
 * decide. With those gone, it must have the agents' own service account.
 */
export function goPodOf(
  pool: ObjectRef,
  find: (name: string) => Pod | undefined,
  serviceAccount = 'default',
): Pod | undefined {
  const pod = find(goPodNameOf(pool));
  if (!pod || pod.metadata.ownerReferences?.some((owner) => owner.controller)) return undefined;
  const { [LABEL.component]: component, [LABEL.poolNamespace]: namespace = pool.namespace } =
    pod.metadata.labels ?? {};
  const hasAccount =
    serviceAccount !== 'default' && pod.spec?.serviceAccountName === serviceAccount;
  return namespace === pool.namespace && (component === 'agent' || hasAccount) ? pod : undefined;
}
