// Whether a pool has a ready agent, and if not, why: in the words of whatever holds its pods back.
import type { Pod } from '../../../shared/kube/kinds.ts';
import { byAge, isDeleting } from '../../../shared/kube/object.ts';
import { deploymentNameOf, isGoPod } from '../../../shared/resources/agent-names.ts';
import { PAUSED, type Finding } from '../../../shared/resources/conditions.ts';
import { holdsImage, networkOf, type IPPool } from '../../../shared/resources/ippool.ts';
import { ANNOTATION } from '../../../shared/resources/names.ts';
import { carrierLabelOf, carries } from '../../../shared/resources/nodes.ts';
import type { Replica } from '../../cluster/agent-hearing.ts';
import type { Cluster } from '../../cluster/cluster.ts';
import { unless, type Assessment } from '../../runtime/conditions.ts';

const LONGEST_CAUSE = 4_000;
/** Each try at a sandbox has new IDs, which would have the pool written again and again. */
const IDS = /\b([0-9a-f]{64}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12})\b/g;

export const HELD_ON_GO = {
  reason: 'HeldOnGoAgent',
  message:
    'the pool is held on its Go agent, so pausing it or editing its options has no effect ' +
    `until you remove the annotation ${ANNOTATION.holdAgentUpgrade}`,
};

export interface Agents {
  all: Replica[];
  /** Those that are ready, on ready nodes. */
  healthy: Replica[];
  /** False with `--no-agent`. */
  managed: boolean;
}

export function isHeldOnGo(pool: IPPool, { healthy }: Agents): boolean {
  return holdsImage(pool) && healthy.some(({ pod }) => isGoPod(pod));
}

export function whetherAgentReady(pool: IPPool, agents: Agents, cluster: Cluster): Assessment {
  if (!agents.managed && agents.all.length === 0) {
    return { holds: true, reason: 'NotManaged', message: 'the controller runs with --no-agent' };
  }
  if (isHeldOnGo(pool, agents)) return { holds: true, ...HELD_ON_GO };
  return unless(agents.healthy.length > 0 ? undefined : whyNoAgent(pool, agents, cluster));
}

function whyNoAgent(pool: IPPool, { all }: Agents, cluster: Cluster): Finding {
  if (pool.spec?.paused) return PAUSED;
  const network = cluster.networks.get(networkOf(pool));
  const label = carrierLabelOf(network);
  if (label && !cluster.nodes.list().some((node) => carries(node, network))) {
    return { reason: 'NoNode', message: `no node has the label ${label}=true` };
  }
  const deployment = `${cluster.agentNamespace}/${deploymentNameOf(pool.metadata)}`;
  // Pod Security and quotas refuse the ReplicaSet, whose Deployment repeats what they said.
  const refusal = cluster.deployments
    .get(deployment)
    ?.status?.conditions?.find(
      ({ type, status }) => type === 'ReplicaFailure' && status === 'True',
    );
  const pods = all.map(({ pod }) => pod).filter((pod) => !isDeleting(pod));
  const cause =
    refusal?.message ??
    pods
      .sort(byAge)
      .map((pod) => whyNotStarted(pod, cluster))
      .find(Boolean);
  const detail = cause ? `: ${cause.replaceAll(IDS, 'ID').slice(0, LONGEST_CAUSE)}` : '';
  return { reason: 'NotReady', message: `no pod of Deployment ${deployment} is ready${detail}` };
}

function whyNotStarted(pod: Pod, cluster: Cluster): string | undefined {
  const { conditions, containerStatuses } = pod.status ?? {};
  const scheduled = conditions?.find(({ type }) => type === 'PodScheduled');
  if (scheduled?.status === 'False') return scheduled.message;
  const { reason, message } = containerStatuses?.[0]?.state?.waiting ?? {};
  return message ? `${reason}: ${message}` : cluster.startFailureOf(pod);
}
