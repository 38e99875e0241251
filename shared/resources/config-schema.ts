import * as z from 'zod';
import { address, conditionSchema, flag, immutable, integer, list, text } from './fields.ts';

export const MAX_NICS = 16;
export const MAX_NETWORK_NAME = 64;

export const configSpecSchema = z.strictObject({
  vmName: text("The VM's name. No such VM need exist.", { maxLength: 253, ...immutable('vmName') }),
  paused: flag('Give the addresses back until resumed.').optional(),
  networkConfigs: list(
    z.strictObject({
      networkName: text('The NetworkAttachmentDefinition, as NAMESPACE/NAME or NAME.', {
        maxLength: MAX_NETWORK_NAME,
      }),
      macAddress: text("The NIC's MAC address.", { maxLength: 17 }),
      ipAddress: address('A pin: the address that the NIC must get.').optional(),
    }),
    'One entry for each NIC.',
    { maxItems: MAX_NICS },
  ).optional(),
});

export const configStatusSchema = z.object({
  networkConfigs: z
    .array(
      z.object({
        networkName: z.string().optional(),
        macAddress: z.string().optional(),
        allocatedIPAddress: z.string().optional(),
        state: text('Allocated, Pending, or Stale while being given back.').optional(),
      }),
    )
    .optional(),
  conditions: z.array(conditionSchema).optional(),
  observedGeneration: integer('The generation that this status describes.').optional(),
});
