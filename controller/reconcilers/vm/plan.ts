// The config that a VirtualMachine should have.
import { parseMac } from '../../../shared/address.ts';
import { claimsOf, contradicts, writeMacMap } from '../../../shared/ipam/claims.ts';
import type { OwnerReference } from '../../../shared/kube/object.ts';
import { labelValue } from '../../../shared/resources/agent-names.ts';
import type { Finding } from '../../../shared/resources/conditions.ts';
import { MAX_NICS } from '../../../shared/resources/config-schema.ts';
import type { Config, ConfigEntry } from '../../../shared/resources/config.ts';
import { VIRTUAL_MACHINES, type VirtualMachine } from '../../../shared/resources/foreign.ts';
import { ANNOTATION, LABEL, qualifyNetwork } from '../../../shared/resources/names.ts';
import { readNics, type Nic } from '../../../shared/resources/nics.ts';

export interface VmPlan {
  /** Undefined if the VM needs none. */
  config: Config | undefined;
  problems: Finding[];
}

const isVm = ({ kind }: OwnerReference) => kind === VIRTUAL_MACHINES.kind;

export function planVm(vm: VirtualMachine, existing: Config | undefined): VmPlan {
  const nics = readNics(vm).filter((nic) => !nic.optedOut);
  const problems: Finding[] = nics.flatMap((nic) => nic.problem ?? []);
  const entries = entriesFor(nics, existing);
  if (entries.length > MAX_NICS) {
    const message = `only ${MAX_NICS} interfaces can get addresses; this VM has ${entries.length}`;
    problems.push({ reason: 'TooManyInterfaces', message });
  }
  if (entries.length === 0) return { config: undefined, problems };

  const { name, namespace, uid = '' } = vm.metadata;
  const { apiVersion, kind } = VIRTUAL_MACHINES;
  const owners = existing?.metadata.ownerReferences ?? [];
  const config: Config = {
    ...existing,
    metadata: {
      ...existing?.metadata,
      name,
      namespace,
      labels: {
        ...existing?.metadata.labels,
        [LABEL.vmName]: labelValue(name),
        [LABEL.generated]: 'true',
      },
      annotations: existing && annotationsFor(existing, nics),
      ownerReferences: owners.some((owner) => owner.uid === uid)
        ? owners
        : [...owners.filter((owner) => !isVm(owner)), { apiVersion, kind, name, uid }],
    },
    spec: { vmName: name, ...existing?.spec, networkConfigs: entries.slice(0, MAX_NICS) },
  };
  return { config, problems };
}

/** Existing entries keep their order and spelling, so that nothing is rewritten for its own sake. */
function entriesFor(nics: Nic[], existing: Config | undefined): ConfigEntry[] {
  const unmatched = new Set(nics.filter((nic) => nic.problem?.reason !== 'InvalidNetwork'));
  const take = (matches: (nic: Nic) => boolean) => {
    const nic = [...unmatched].find(matches);
    if (nic) unmatched.delete(nic);
    return nic;
  };

  const kept = (existing?.spec?.networkConfigs ?? []).flatMap((entry) => {
    const network = qualifyNetwork(entry.networkName, existing?.metadata.namespace);
    const mac = parseMac(entry.macAddress);
    // A NIC whose MAC cannot be read just now keeps its entry, and so its address.
    const nic =
      take((each) => each.network === network && each.mac === mac) ??
      take((each) => each.network === network && each.mac === undefined);
    if (!nic) return [];
    return nic.problem ? entry : { ...entry, ipAddress: nic.pin };
  });
  const added = [...unmatched].flatMap(({ network, mac, pin }) =>
    mac ? { networkName: network, macAddress: mac, ipAddress: pin } : [],
  );
  return [...kept, ...added];
}

/** On first meeting a Go controller's config: a pin on the VM that it never applied must not move it. */
function annotationsFor(existing: Config, nics: Nic[]): Record<string, string> | undefined {
  const { annotations, labels } = existing.metadata;
  if (labels?.[LABEL.generated] === 'true') return annotations;
  const ignored = writeMacMap(
    claimsOf(existing).map((claim) => {
      const pin = nics.find((nic) => nic.mac === claim.mac && nic.network === claim.network)?.pin;
      return [claim.mac, contradicts(pin, claim) ? pin : undefined];
    }),
  );
  return ignored ? { ...annotations, [ANNOTATION.ignoredPins]: ignored } : annotations;
}
