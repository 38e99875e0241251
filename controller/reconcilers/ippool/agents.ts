// Whether a pool has a ready agent, and if not, why.
import { deploymentNameOf } from '../../../shared/resources/agent-names.ts';
import type { Finding } from '../../../shared/resources/conditions.ts';
import { networkOf, type IPPool } from '../../../shared/resources/ippool.ts';
import { carrierLabelOf, carries } from '../../../shared/resources/nodes.ts';
import type { Replica } from '../../cluster/agent-hearing.ts';
import type { Cluster } from '../../cluster/cluster.ts';
import { unless, type Assessment } from '../../runtime/conditions.ts';

export interface Agents {
  all: Replica[];
  /** Those that are ready, on ready nodes. */
  healthy: Replica[];
  /** False with `--no-agent`. */
  managed: boolean;
}

export function whetherAgentReady(pool: IPPool, agents: Agents, cluster: Cluster): Assessment {
  if (!agents.managed && agents.all.length === 0) {
    return { holds: true, reason: 'NotManaged', message: 'the controller runs with --no-agent' };
  }
  return unless(agents.healthy.length > 0 ? undefined : whyNoAgent(pool, cluster));
}

function whyNoAgent(pool: IPPool, cluster: Cluster): Finding {
  if (pool.spec?.paused) return { reason: 'Paused', message: 'spec.paused is true' };
  const network = cluster.networks.get(networkOf(pool));
  const label = carrierLabelOf(network);
  if (label && !cluster.nodes.list().some((node) => carries(node, network))) {
    return { reason: 'NoNode', message: `no node has the label ${label}=true` };
  }
  const deployment = `${cluster.agentNamespace}/${deploymentNameOf(pool.metadata)}`;
  return { reason: 'NotReady', message: `no pod of Deployment ${deployment} is ready` };
}
