import type { ApiServer } from '../../lab/index.ts';
import { resource } from '../../shared/kube/kinds.ts';
import { NETWORKS } from '../../shared/resources/foreign.ts';

/**
 * Puts objects from another cluster into this one as they were stored, statuses too. An owner must
 * come before what it owns, since it gets a new UID.
 */
export async function restore({ client }: ApiServer, objects): Promise<void> {
  const uids = new Map<string, string>();
  for (const { status, ...object } of objects) {
    const kind =
      object.kind === NETWORKS.kind ? NETWORKS : resource(object.apiVersion, object.kind);
    const ownerReferences = object.metadata.ownerReferences?.map((owner) => ({
      ...owner,
      uid: uids.get(owner.uid),
    }));
    const metadata = { ...object.metadata, ownerReferences, resourceVersion: '', uid: '' };
    const made = await client.create(kind, { ...object, metadata });
    uids.set(object.metadata.uid, made.metadata.uid);
    if (status) await client.updateStatus(kind, { ...made, status });
  }
}

/** Each address that a config's entry has, by `NAMESPACE/CONFIG MAC`. */
export function addressesIn(objects): Record<string, string> {
  const entries = objects.flatMap(({ metadata, status }) =>
    (status?.networkConfigs ?? [])
      .filter(({ state }) => state === 'Allocated')
      .map(({ macAddress, allocatedIPAddress }) => [
        `${metadata.namespace}/${metadata.name} ${macAddress?.toLowerCase().replaceAll('-', ':')}`,
        allocatedIPAddress,
      ]),
  );
  return Object.fromEntries(entries);
}
