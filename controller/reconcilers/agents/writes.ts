import type { KubeClient } from '../../../shared/kube/client.ts';
import type { KubeObject } from '../../../shared/kube/object.ts';
import type { WatchCache } from '../../../shared/kube/watch-cache.ts';

/** Creates the object, or updates it if it has a version. */
export async function save<T extends KubeObject>(
  client: KubeClient,
  cache: WatchCache<T>,
  object: T,
): Promise<void> {
  const verb = object.metadata.resourceVersion ? 'update' : 'create';
  cache.wrote(await client[verb](cache.resource, object));
}
