// Reads a VirtualMachine's NICs. Each stands alone: a fault in one leaves the others as they are.
import { parseIpv4, parseMac, type Mac } from '../address.ts';
import { quote, readJsonMap } from '../text.ts';
import type { Finding } from './conditions.ts';
import { MAX_NETWORK_NAME } from './config-schema.ts';
import type { VirtualMachine } from './foreign.ts';
import { ANNOTATION, qualifyNetwork } from './names.ts';

/** An interface on a Multus network. */
export interface Nic {
  name: string;
  /** As `NS/NAME`. */
  network: string;
  /** Undefined if it has none yet, or an invalid one. */
  mac: Mac | undefined;
  /** Undefined if it has none, or an invalid one. */
  pin: string | undefined;
  optedOut: boolean;
  problem: Finding<'InvalidMac' | 'InvalidPin' | 'InvalidNetwork'> | undefined;
}

export function readNics({ metadata, spec }: VirtualMachine): Nic[] {
  const { annotations = {}, namespace } = metadata;
  const template = spec?.template?.spec;
  const annotatedMacs = readJsonMap(annotations[ANNOTATION.macAddresses] || undefined);
  const optsOut = readOptOut(annotations[ANNOTATION.optOut]);

  return (template?.domain?.devices?.interfaces ?? []).flatMap(({ name, macAddress }) => {
    const networkName = template?.networks?.find((each) => each.name === name)?.multus?.networkName;
    if (!networkName) return [];
    const network = qualifyNetwork(networkName, namespace);
    const macText = macAddress || annotatedMacs?.get(name);
    const pinText = annotations[ANNOTATION.pinPrefix + name]?.trim();
    const mac = macText ? parseMac(macText) : undefined;
    const pin = pinText && parseIpv4(pinText) !== undefined ? pinText : undefined;

    const found = (reason: NonNullable<Nic['problem']>['reason'], text: string) => ({
      reason,
      message: `interface ${name}: ${text}`,
    });
    let problem: Nic['problem'];
    if (network.length > MAX_NETWORK_NAME) {
      problem = found('InvalidNetwork', `${network} is over ${MAX_NETWORK_NAME} characters`);
    } else if (macText && !mac) {
      problem = found('InvalidMac', `${quote(macText)} is not a MAC address`);
    } else if (!macText && !annotatedMacs) {
      problem = found('InvalidMac', `annotation ${ANNOTATION.macAddresses} is not a JSON object`);
    } else if (pinText && !pin) {
      const annotation = ANNOTATION.pinPrefix + name;
      problem = found('InvalidPin', `${annotation} ${quote(pinText)} is not an IPv4 address`);
    }
    return { name, network, mac, pin, optedOut: optsOut(name), problem };
  });
}

/** `true`, or interface names, with commas or as a JSON list. */
function readOptOut(text = ''): (name: string) => boolean {
  if (text.trim().toLowerCase() === 'true') return () => true;
  const names = text.split(/[\s,[\]"']+/);
  return (name) => names.includes(name);
}

/** A VM is mostly disks and devices. This keeps what `readNics` needs. */
export function trimVm({ metadata, spec }: VirtualMachine): VirtualMachine {
  const { domain, networks } = spec?.template?.spec ?? {};
  const read = (key: string) =>
    key === ANNOTATION.macAddresses ||
    key === ANNOTATION.optOut ||
    key.startsWith(ANNOTATION.pinPrefix);
  const annotations = Object.entries(metadata.annotations ?? {}).filter(([key]) => read(key));
  const { name, namespace, uid, resourceVersion, deletionTimestamp } = metadata;
  const interfaces = domain?.devices?.interfaces;
  return {
    metadata: {
      name,
      namespace,
      uid,
      resourceVersion,
      deletionTimestamp,
      annotations: Object.fromEntries(annotations),
    },
    spec: { template: { spec: { domain: { devices: { interfaces } }, networks } } },
  };
}
