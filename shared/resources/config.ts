import type * as z from 'zod';
import { resource } from '../kube/kinds.ts';
import type { KubeObject } from '../kube/object.ts';
import type { configSpecSchema, configStatusSchema } from './config-schema.ts';
import { isVmReference } from './foreign.ts';
import { API_VERSION, LABEL, qualifyNetwork } from './names.ts';

export type ConfigSpec = z.infer<typeof configSpecSchema>;
export type ConfigStatus = z.infer<typeof configStatusSchema>;
export type ConfigEntry = NonNullable<ConfigSpec['networkConfigs']>[number];
export type ConfigEntryStatus = NonNullable<ConfigStatus['networkConfigs']>[number];
export type PoolSummary = NonNullable<ConfigEntryStatus['pool']>;

/** A VirtualMachineNetworkConfig. */
export interface Config extends KubeObject {
  spec?: ConfigSpec;
  status?: ConfigStatus;
}

export const CONFIGS = resource<Config>(API_VERSION, 'VirtualMachineNetworkConfig');

/**
 * Whether a controller made this config from a VM. The Go controller's have only the owner
 * reference, and a restore may leave ours with only the label.
 */
export function isGenerated({ metadata }: Config): boolean {
  const owned = metadata.ownerReferences?.some(
    (owner) => isVmReference(owner) && owner.name === metadata.name,
  );
  return owned === true || metadata.labels?.[LABEL.generated] === 'true';
}

/** The entries of a config's status that have an address, whatever their state. */
export function shownBy({ metadata, status }: Config) {
  return (status?.networkConfigs ?? []).flatMap((entry) => {
    const { networkName = '', allocatedIPAddress: address } = entry;
    return address
      ? { entry, address, network: qualifyNetwork(networkName, metadata.namespace) }
      : [];
  });
}
