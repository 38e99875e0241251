// Admission reads an object's own network from the API, since one `kubectl apply` creates a network
// and its pool within milliseconds. For all else it has the caches: listing pools for each request
// would make the cost of creating them grow with their square.
import type { Subnet } from '../../shared/address.ts';
import type { KubeClient } from '../../shared/kube/client.ts';
import type { Cluster } from '../cluster/cluster.ts';

export interface Lookups {
  client: KubeClient;
  cluster: Cluster;
  /** Used where the API does not tell the service range. */
  serviceCidr: Subnet;
}

/** Throws until the caches can be trusted to be whole. */
export function listed(cluster: Cluster): Cluster {
  const unlisted = cluster.essentialCaches.find((cache) => !cache.synced);
  if (unlisted) throw new Error(`${unlisted.resource.plural} are not listed yet`);
  return cluster;
}
