// Finds a pool's agent pods, and asks them questions through the API server's pod proxy.
import type * as z from 'zod';
import { messageOf } from '../shared/errors.ts';
import { pathOf, type KubeClient } from '../shared/kube/client.ts';
import { isForbidden } from '../shared/kube/errors.ts';
import { NODES, PODS, type Node, type Pod } from '../shared/kube/kinds.ts';
import { deploymentNameOf, groupByLabels } from '../shared/resources/agent-names.ts';
import type { IPPool } from '../shared/resources/ippool.ts';
import { LABEL } from '../shared/resources/names.ts';
import { isHealthy } from '../shared/resources/nodes.ts';
import { DENIED, unlessDenied } from './session.ts';

const AGENT_PORT = 8080;
const ASK_TIMEOUT_MS = 3_000;

export interface Fleet {
  /** Undefined if the user may not list them. */
  nodes: Node[] | undefined;
  /** Undefined if the user may not list them. */
  podsOf: ((pool: IPPool) => Pod[]) | undefined;
  isHealthy(pod: Pod): boolean;
}

export async function readFleet(client: KubeClient, pools: IPPool[]): Promise<Fleet> {
  // Only the controller knows where agents run, but a pool that has had an owner tells.
  const namespace = pools.find((pool) => pool.status?.agentPodRef)?.status?.agentPodRef?.namespace;
  const [pods, listed] = await Promise.all([
    unlessDenied(client.list(PODS, { namespace, labelSelector: `${LABEL.component}=agent` })),
    unlessDenied(client.list(NODES)),
  ]);
  const nodes = listed === DENIED ? undefined : listed;
  const nodesByName = new Map(nodes?.map((node) => [node.metadata.name, node]));
  const belongsTo = (pool: IPPool) => (pod: Pod) =>
    groupByLabels(pod.metadata.labels) === deploymentNameOf(pool.metadata);
  return {
    nodes,
    podsOf: pods === DENIED ? undefined : (pool) => pods.filter(belongsTo(pool)),
    isHealthy: (pod) => isHealthy(pod, nodesByName),
  };
}

/** The agent's answer, or why there is none. */
export async function ask<T>(
  client: KubeClient,
  { metadata: { namespace, name } }: Pod,
  route: string,
  schema: z.ZodType<T>,
): Promise<{ answer: T; failure?: undefined } | { answer?: undefined; failure: string }> {
  const path = `${pathOf(PODS, { namespace, name })}:${AGENT_PORT}/proxy/${route}`;
  try {
    const parsed = schema.safeParse(
      await client.request({ method: 'GET', path, timeoutMs: ASK_TIMEOUT_MS }),
    );
    return parsed.success
      ? { answer: parsed.data }
      : { failure: 'its answer is of another version' };
  } catch (error) {
    const denied = `access denied: you may not get pods/proxy in ${namespace}`;
    return { failure: isForbidden(error) ? denied : messageOf(error) };
  }
}
