// What DHCPv4 tells guests: a pool's settings, and one NIC's own.
import * as z from 'zod';
import { optionFields } from './dhcp-options/table.ts';
import { flag, list, stringMap, text } from './fields.ts';

/** The fields of a pool that a NIC may replace. */
export const settingsFields = optionFields((limits) => limits);

/** This schema has no limits on values. `readNicDhcp` checks them. */
export const nicDhcpSchema = z
  .strictObject({
    defaultRoute: flag('False gives this NIC no default route.').optional(),
    hostname: text("The guest's host name.").optional(),
    ...optionFields(() => ({})),
  })
  .meta({ description: "This NIC's own DHCPv4 settings. Each field replaces the pool's." });

/** Joins the keys of a NIC's option sets in `guests.options`. */
export const KEY_SEPARATOR = '+';

export const guestsSchema = z
  .object({
    names: stringMap('Written by earlier releases, and replaced by holders.').optional(),
    hostnames: stringMap("MAC to the host name in its NIC's own settings.").optional(),
    options: stringMap('MAC to the keys of its optionSets, joined by +.').optional(),
    optionSets: stringMap("Each distinct set of a NIC's own settings, as JSON.").optional(),
    leftOut: list(
      z.string(),
      'The first few NICs whose names or settings have no room.',
    ).optional(),
  })
  .meta({ description: 'What agents need to know of each guest, besides its addresses.' });
