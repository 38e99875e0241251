// Reads VMs and instances from the API, before an address is taken from them.
import { messageOf } from '../../shared/errors.ts';
import { refOf, type KubeObject } from '../../shared/kube/object.ts';
import type { WatchCache } from '../../shared/kube/watch-cache.ts';
import type { TermTools } from './cluster.ts';

const READERS = 16;
/** The rest wait for the next allocation, so that new VMs do not wait for a great many deletions. */
const READ_FOR_MS = 1_000;

/** Brings the caches up to date for these VMs. Resolves to those for which that worked. */
export async function readMachines(
  { cluster, client, elapsed }: TermTools,
  keys: ReadonlySet<string>,
): Promise<{ read: Set<string>; failure: string | undefined }> {
  const update = async <T extends KubeObject>(cache: WatchCache<T>, key: string) => {
    const object = await client.get(cache.resource, refOf(key));
    if (object) cache.wrote(object);
  };
  const [unread, read, deadline] = [keys.values(), new Set<string>(), elapsed() + READ_FOR_MS];
  let failure: string | undefined;
  const reader = async () => {
    for (const key of unread) {
      try {
        await Promise.all([
          update(cluster.instances, key),
          cluster.lacksConfig(key) && update(cluster.vms, key),
        ]);
        read.add(key);
      } catch (error) {
        failure = messageOf(error);
      }
      if (elapsed() > deadline) return;
    }
  };
  await Promise.all(Array.from({ length: Math.min(READERS, keys.size) }, reader));
  return { read, failure };
}
