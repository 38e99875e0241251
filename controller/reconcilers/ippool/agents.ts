// What a pool's status says of its agents: who the owner is, and whether any is ready.
import { byAge } from '../../../shared/kube/object.ts';
import { deploymentNameOf } from '../../../shared/resources/agent-names.ts';
import type { Finding } from '../../../shared/resources/conditions.ts';
import { networkOf, type IPPool, type IPPoolStatus } from '../../../shared/resources/ippool.ts';
import { carrierLabelOf, carries, isHealthy } from '../../../shared/resources/nodes.ts';
import type { Cluster } from '../../cluster/cluster.ts';
import { unless, type Assessment } from '../../runtime/conditions.ts';

export interface AgentReport {
  owner: IPPoolStatus['agentPodRef'];
  ready: Assessment;
}

export function reportOnAgents(pool: IPPool, cluster: Cluster, runsAgents: boolean): AgentReport {
  const named = pool.status?.agentPodRef;
  const pods = cluster.agentPods(deploymentNameOf(pool.metadata));
  if (!runsAgents && pods.length === 0) {
    const message = 'the controller runs with --no-agent';
    return { owner: named, ready: { holds: true, reason: 'NotManaged', message } };
  }
  const healthy = pods.filter((pod) => isHealthy(pod, cluster.nodes)).sort(byAge);
  const owner = healthy.find((pod) => pod.metadata.name === named?.name) ?? healthy[0];
  if (owner) {
    const { namespace, name, uid } = owner.metadata;
    const image = owner.spec?.containers[0]?.image;
    return { owner: { namespace, name, uid, image }, ready: { holds: true } };
  }
  // The name moves only to a healthy replica. Agents settle a dead owner among themselves.
  return { owner: named, ready: unless(whyNoAgent(pool, cluster)) };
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
