import type { Ipv4 } from '../../shared/address.ts';
import type { Boot } from '../../shared/checks/settings.ts';
import { OPTION } from './protocol.ts';
import { valueOf, type ReceivedOptions } from './received-options.ts';

export interface BootChoice {
  readonly file: string;
  readonly nextServer: Ipv4 | undefined;
  /** UEFI HTTP boot takes an offer only if option 60 says `HTTPClient` (UEFI §24.7). */
  readonly http: boolean;
}

/** IANA's processor architecture types. Firmware uses both 7 and 9 for x86-64. */
const FIRMWARE_BY_ARCHITECTURE = new Map<number | undefined, Exclude<keyof Boot, 'nextServer'>>([
  [0, 'bios'],
  [7, 'uefi'],
  [9, 'uefi'],
  [11, 'uefiArm64'],
  [16, 'uefiHttp'],
]);

/** What this client should load, or undefined if it is not firmware that the pool has a file for. */
export function chooseBoot(boot: Boot, options: ReceivedOptions): BootChoice | undefined {
  // Given the firmware's file again, a chain-loaded iPXE would load itself for ever.
  const firmware =
    boot.ipxe && isIpxe(options) ? 'ipxe' : FIRMWARE_BY_ARCHITECTURE.get(architecture(options));
  const file = firmware && boot[firmware];
  return file ? { file, nextServer: boot.nextServer, http: firmware === 'uefiHttp' } : undefined;
}

/** iPXE sends the bare name, or a list of counted names (RFC 3004) when configured to. */
function isIpxe(options: ReceivedOptions): boolean {
  const userClass = valueOf(options, OPTION.userClass)?.toString('latin1');
  return userClass === 'iPXE' || (userClass?.includes('\x04iPXE') ?? false);
}

/** From option 93, which older firmware omits, or else from the vendor class. */
function architecture(options: ReceivedOptions): number | undefined {
  const types = valueOf(options, OPTION.architecture);
  if (types && types.length >= 2) return types.readUInt16BE();
  const vendorClass = valueOf(options, OPTION.vendorClass)?.toString('latin1') ?? '';
  const [, digits] = /^(?:PXE|HTTP)Client:Arch:(\d{5})/.exec(vendorClass) ?? [];
  return digits === undefined ? undefined : Number(digits);
}
