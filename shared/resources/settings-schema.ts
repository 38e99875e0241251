// What DHCPv4 tells guests: a pool's settings, and one NIC's own.
import * as z from 'zod';
import { address, flag, integer, list, rules, stringMap, text } from './fields.ts';
import { RESERVED_OPTIONS } from './option-codes.ts';

const DESTINATION = 'The network to reach.';
const GATEWAY = 'The next hop, or 0.0.0.0 for a network on this link.';

const route = z.strictObject({
  destination: text(DESTINATION, { format: 'cidr' }),
  gateway: address(GATEWAY),
});

const reservedCodes = [...RESERVED_OPTIONS.keys()].join(', ');

const option = z
  .strictObject({
    code: integer('The option code.', {
      minimum: 1,
      maximum: 254,
      ...rules({
        rule: `!(self in [${reservedCodes}])`,
        message: `this code is set by the server or by another field, as are all of ${reservedCodes}`,
      }),
    }),
    text: text('The value as text.').optional(),
    ips: list(address('An address.'), 'The value as addresses.').optional(),
    hex: text('The value as hexadecimal bytes.', { pattern: '^([0-9a-fA-F]{2}:?)*$' }).optional(),
  })
  .meta(
    rules({
      rule: '[has(self.text), has(self.ips), has(self.hex)].exists_one(given, given)',
      message: 'an option needs exactly one of text, ips and hex',
    }),
  );

const boot = z.strictObject({
  nextServer: address('The TFTP server.').optional(),
  bios: text('The file for BIOS (architecture 0).').optional(),
  uefi: text('The file for x86-64 UEFI (architectures 7 and 9).').optional(),
  uefiArm64: text('The file for Arm64 UEFI (architecture 11).').optional(),
  uefiHttp: text('The URL for UEFI HTTP boot (architecture 16).').optional(),
  uefiArm64Http: text('The URL for Arm64 HTTP boot (architecture 19).').optional(),
  default: text('The file for any other firmware, and any client that asks for one.').optional(),
  ipxe: text('The URL of the script for iPXE. It wins over the others.').optional(),
  script: text('An iPXE script that the agents serve, in place of ipxe.').optional(),
});

/** Those that a NIC may replace. */
export const settingsFields = {
  dns: list(z.string(), 'DNS servers.', { maxItems: 3 }).optional(),
  domainName: text('The domain name.').optional(),
  domainSearch: list(z.string(), 'The DNS search list.').optional(),
  ntp: list(z.string(), 'NTP servers: addresses or host names.', { maxItems: 4 }).optional(),
  leaseTime: integer('In seconds. Absent, zero or negative means one year.').optional(),
  mtu: integer("The guests' MTU.", { minimum: 68, maximum: 65_535 }).optional(),
  routes: list(route, 'Classless static routes.', { maxItems: 128 }).optional(),
  options: list(option, 'Further DHCP options.', {
    maxItems: 64,
    ...rules({
      rule: 'self.all(a, self.exists_one(b, a.code == b.code))',
      message: 'each option code may be given once',
    }),
  }).optional(),
  boot: boot.meta({ description: 'Network boot.' }).optional(),
};

const anyText = (description: string) => text(description).optional();

/**
 * It has no limits, since the API server would refuse a whole config, and so its addresses, for one
 * bad value. `readNicDhcp` checks them.
 */
export const nicDhcpSchema = z
  .strictObject({
    defaultRoute: flag('False gives this NIC no default route.').optional(),
    hostname: anyText("The guest's host name."),
    dns: list(z.string(), 'DNS servers.').optional(),
    domainName: settingsFields.domainName,
    domainSearch: settingsFields.domainSearch,
    ntp: list(z.string(), 'NTP servers: addresses only.').optional(),
    leaseTime: settingsFields.leaseTime,
    mtu: integer("The guest's MTU.").optional(),
    routes: list(
      z.strictObject({ destination: text(DESTINATION), gateway: text(GATEWAY) }),
      'Classless static routes.',
    ).optional(),
    options: list(
      z.strictObject({
        code: integer('The option code.'),
        text: option.shape.text,
        ips: list(z.string(), 'The value as addresses.').optional(),
        hex: anyText('The value as hexadecimal bytes.'),
      }),
      "Further DHCP options. Each replaces the pool's of the same code.",
    ).optional(),
    boot: boot
      .extend({ nextServer: anyText('The TFTP server.') })
      .meta({ description: "Network boot. It replaces the pool's as a whole." })
      .optional(),
  })
  .meta({ description: "This NIC's own DHCPv4 settings. Each field replaces the pool's." });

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
