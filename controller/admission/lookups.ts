// Admission reads the API and not a cache: one `kubectl apply` creates a network and its pool
// within milliseconds.
import type { KubeClient } from '../../shared/kube/client.ts';
import { byAge, refOf } from '../../shared/kube/object.ts';
import { NETWORKS, type Network } from '../../shared/resources/foreign.ts';
import { IPPOOLS, networkOf, type IPPool } from '../../shared/resources/ippool.ts';
import { LABEL } from '../../shared/resources/names.ts';

/** Anything else could not be an object's name, and might be read as another path. */
const QUALIFIED_NAME = /^[a-z0-9][a-z0-9-]*\/[a-z0-9][a-z0-9.-]*$/;

export async function findNetwork(client: KubeClient, key: string): Promise<Network | undefined> {
  return QUALIFIED_NAME.test(key) ? client.get(NETWORKS, refOf(key)) : undefined;
}

/** The pool that serves a network. The network's labels, if right, save reading every ledger. */
export async function findPool(client: KubeClient, network: string): Promise<IPPool | undefined> {
  const labels = (await findNetwork(client, network))?.metadata.labels ?? {};
  const { [LABEL.poolNamespace]: namespace, [LABEL.poolName]: name } = labels;
  const labelled = namespace && name && (await client.get(IPPOOLS, { namespace, name }));
  if (labelled && networkOf(labelled) === network) return labelled;
  const pools = await client.list(IPPOOLS);
  return pools.filter((pool) => networkOf(pool) === network).sort(byAge)[0];
}
