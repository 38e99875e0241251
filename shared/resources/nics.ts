// Reads the NICs that a VM asks for. Each stands alone: a fault in one leaves the others as they are.
import { parseIpv4, parseMac, type Mac } from '../address.ts';
import type { Metadata } from '../kube/object.ts';
import { quote, readJsonMap, someOf } from '../text.ts';
import type { Finding } from './conditions.ts';
import { MAX_NETWORK_NAME, MAX_NICS } from './list-limits.ts';
import type { Instance, MachineSpec, VirtualMachine } from './foreign.ts';
import { ANNOTATION, qualifyNetwork } from './names.ts';

/** An interface on a Multus network. */
export interface Nic {
  name: string;
  /** As `NS/NAME`. */
  network: string;
  /** Undefined if KubeVirt is to pick one, or if it is invalid. */
  mac: Mac | undefined;
  /** Undefined if it has none, or an invalid one. */
  pin: string | undefined;
  optedOut: boolean;
  problem: Finding<'InvalidMac' | 'InvalidPin' | 'InvalidNetwork'> | undefined;
}

/** A VirtualMachine, or an instance that has none. */
export type Machine = VirtualMachine | Instance;

function specOf({ spec }: Machine): MachineSpec | undefined {
  const either: (MachineSpec & VirtualMachine['spec']) | undefined = spec;
  return either?.template?.spec ?? either;
}

export function multusInterfaces(spec: MachineSpec | undefined, namespace: string | undefined) {
  const networks = new Map(spec?.networks?.map(({ name, multus }) => [name, multus?.networkName]));
  return (spec?.domain?.devices?.interfaces ?? []).flatMap((each) => {
    const networkName = networks.get(each.name);
    return networkName ? { ...each, network: qualifyNetwork(networkName, namespace) } : [];
  });
}

/** A NIC that is being hot-unplugged is no longer asked for. */
export function readNics(machine: Machine): Nic[] {
  const { annotations = {}, namespace } = machine.metadata;
  const annotatedMacs = readJsonMap(annotations[ANNOTATION.macAddresses] || undefined);
  const optsOut = readOptOut(annotations[ANNOTATION.optOut]);
  const interfaces = multusInterfaces(specOf(machine), namespace).filter(
    ({ state }) => state !== 'absent',
  );

  return interfaces.map(({ name, network, macAddress }) => {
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

/** Pins that have no effect, since the VM has no such interface on a Multus network. */
export function strayPins(machine: Machine): Finding<'UnknownInterface'> | undefined {
  const { annotations = {}, namespace } = machine.metadata;
  const names = multusInterfaces(specOf(machine), namespace).map(({ name }) => name);
  const known = new Set(names.map((name) => ANNOTATION.pinPrefix + name));
  const stray = Object.keys(annotations).filter(
    (key) => key.startsWith(ANNOTATION.pinPrefix) && !known.has(key),
  );
  if (stray.length === 0) return undefined;
  const has = names.length > 0 ? `it has ${someOf(names, MAX_NICS)}` : 'it has none';
  const message = `annotation ${someOf(stray)} pins nothing, as it names no interface of this VM on a VM network; ${has}`;
  return { reason: 'UnknownInterface', message };
}

/** `true`, or interface names, with commas or as a JSON list. */
function readOptOut(text = ''): (name: string) => boolean {
  if (text.trim().toLowerCase() === 'true') return () => true;
  const names = new Set(text.split(/[\s,[\]"']+/));
  return (name) => names.has(name);
}

/** A VM is mostly disks and devices. This keeps what `readNics` needs. */
export function trimVm({ metadata, spec }: VirtualMachine): VirtualMachine {
  return {
    metadata: trimMetadata(metadata),
    spec: { template: { spec: trimMachineSpec(spec?.template?.spec) } },
  };
}

export function trimMachineSpec({ domain, networks }: MachineSpec = {}): MachineSpec {
  const interfaces = domain?.devices?.interfaces?.map(({ name, macAddress, state }) => ({
    name,
    macAddress,
    state,
  }));
  return { domain: { devices: { interfaces } }, networks };
}

export function trimMetadata(metadata: Metadata): Metadata {
  const isRead = (key: string) =>
    key === ANNOTATION.macAddresses ||
    key === ANNOTATION.optOut ||
    key.startsWith(ANNOTATION.pinPrefix);
  const read = Object.entries(metadata.annotations ?? {}).filter(([key]) => isRead(key));
  const annotations = read.length > 0 ? Object.fromEntries(read) : undefined;
  const { name, namespace, uid, resourceVersion, deletionTimestamp } = metadata;
  return { name, namespace, uid, resourceVersion, deletionTimestamp, annotations };
}
