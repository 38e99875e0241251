// Admission reads the API and not a cache: one `kubectl apply` creates a network and its pool
// within milliseconds.
import { poolInCharge } from '../../shared/checks/pool-in-cluster.ts';
import type { KubeClient } from '../../shared/kube/client.ts';
import type { Network } from '../../shared/resources/foreign.ts';
import { IPPOOLS, networkOf, type IPPool } from '../../shared/resources/ippool.ts';
import { LABEL } from '../../shared/resources/names.ts';

/** The pool that serves a network. The network's labels, if right, save reading every ledger. */
export async function findPool(
  client: KubeClient,
  key: string,
  network: Network | undefined,
): Promise<IPPool | undefined> {
  const labels = network?.metadata.labels ?? {};
  const { [LABEL.poolNamespace]: namespace, [LABEL.poolName]: name } = labels;
  const labelled = namespace && name && (await client.get(IPPOOLS, { namespace, name }));
  if (labelled && networkOf(labelled) === key) return labelled;
  const pools = await client.list(IPPOOLS);
  return poolInCharge(pools.filter((pool) => networkOf(pool) === key));
}
