import type * as z from 'zod';
import { resource } from '../kube/kinds.ts';
import type { KubeObject } from '../kube/object.ts';
import type { configSpecSchema, configStatusSchema } from './config-schema.ts';
import { API_VERSION } from './names.ts';

export type ConfigSpec = z.infer<typeof configSpecSchema>;
export type ConfigStatus = z.infer<typeof configStatusSchema>;
export type ConfigEntry = NonNullable<ConfigSpec['networkConfigs']>[number];
export type ConfigEntryStatus = NonNullable<ConfigStatus['networkConfigs']>[number];

/** A VirtualMachineNetworkConfig. */
export interface Config extends KubeObject {
  spec?: ConfigSpec;
  status?: ConfigStatus;
}

export const CONFIGS = resource<Config>(API_VERSION, 'VirtualMachineNetworkConfig');
