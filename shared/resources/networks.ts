// What is read from a NetworkAttachmentDefinition.
import { KubeClient } from '../kube/client.ts';
import { refOf } from '../kube/object.ts';
import { NETWORKS, type Network } from './foreign.ts';

/** Anything else could not be an object's name, and might be read as another path. */
const QUALIFIED_NAME = /^[a-z0-9][a-z0-9-]*\/[a-z0-9][a-z0-9.-]*$/;

/** Reads a network from the API, by a name that a user wrote. */
export async function findNetwork(client: KubeClient, key: string): Promise<Network | undefined> {
  return QUALIFIED_NAME.test(key) ? client.get(NETWORKS, refOf(key)) : undefined;
}
