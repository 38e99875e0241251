// The config that a VirtualMachine, or an instance that has none, should have.
import { claimsOf, contradicts } from '../../../shared/ipam/claims.ts';
import { pairNics, readEntries } from '../../../shared/ipam/entries.ts';
import { isLeftByGo, writeRecord } from '../../../shared/ipam/records.ts';
import type { Resource } from '../../../shared/kube/object.ts';
import { labelValue } from '../../../shared/resources/agent-names.ts';
import type { Finding } from '../../../shared/resources/conditions.ts';
import { INTERFACE_NAME, MAX_NICS } from '../../../shared/resources/list-limits.ts';
import type { Config, ConfigEntry } from '../../../shared/resources/config.ts';
import type { Hold } from '../../../shared/resources/ippool.ts';
import { ANNOTATION, LABEL } from '../../../shared/resources/names.ts';
import { readNics, strayPins, type Machine, type Nic } from '../../../shared/resources/nics.ts';

export interface VmInput {
  machine: Machine;
  kind: Resource<Machine>;
  existing: Config | undefined;
  /** False under a CRD that would drop an entry's `interface`. */
  namesInterfaces: boolean;
  /** What the ledgers have kept for this VM since its last config was deleted. */
  holds: Hold[];
}

export interface VmPlan {
  /** Undefined if the VM needs none. */
  config: Config | undefined;
  problems: Finding[];
}

export function planVm(input: VmInput): VmPlan {
  const { machine, existing } = input;
  const nics = readNics(machine).filter((nic) => !nic.optedOut);
  const problems: Finding[] = [...nics.map((nic) => nic.problem), strayPins(machine)].filter(
    (each) => each !== undefined,
  );
  const entries = entriesFor(nics, input);
  if (entries.length > MAX_NICS) {
    const message = `only ${MAX_NICS} interfaces can get addresses; this VM has ${entries.length}`;
    problems.push({ reason: 'TooManyInterfaces', message });
  }
  const reported = problems.slice(-MAX_NICS);
  if (entries.length === 0) return { config: undefined, problems: reported };

  const { name, namespace, uid = '' } = machine.metadata;
  const { apiVersion, kind } = input.kind;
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
        ...(!(existing && isLeftByGo(existing)) && { [LABEL.generated]: 'true' }),
      },
      annotations: annotationsFor(nics, input),
      ownerReferences: owners.some((owner) => owner.uid === uid)
        ? owners
        : [
            ...owners.filter((owner) => owner.apiVersion !== apiVersion),
            { apiVersion, kind, name, uid },
          ],
    },
    spec: { vmName: name, ...existing?.spec, networkConfigs: entries.slice(0, MAX_NICS) },
  };
  return { config, problems: reported };
}

/** Existing entries keep their order and spelling, so that nothing is rewritten for its own sake. */
function entriesFor(nics: Nic[], { existing, namesInterfaces }: VmInput): ConfigEntry[] {
  const usable = nics.filter((nic) => nic.problem?.reason !== 'InvalidNetwork');
  const listed = readEntries(existing?.spec?.networkConfigs, existing?.metadata.namespace);
  const pairs = pairNics(
    usable.map((nic) => ({ ...nic, interface: nic.name })),
    listed,
  );
  const nameOf = ({ name }: Nic) =>
    namesInterfaces && INTERFACE_NAME.test(name) ? name : undefined;

  const kept = [...pairs]
    .sort(([, a], [, b]) => a.position - b.position)
    .map(([nic, { entry, mac }]): ConfigEntry => {
      const name = nameOf(nic);
      // What cannot be read just now stays as it was.
      const keepsMac =
        nic.mac === mac || nic.problem?.reason === 'InvalidMac' || !(name ?? nic.mac);
      return {
        ...entry,
        interface: name,
        macAddress: keepsMac ? entry.macAddress : nic.mac,
        ipAddress: nic.problem ? entry.ipAddress : nic.pin,
      };
    });
  const paired = new Set([...pairs.keys()].map(({ name }) => name));
  const added = usable
    .filter(
      (nic) =>
        !paired.has(nic.name) && nic.problem?.reason !== 'InvalidMac' && (nameOf(nic) ?? nic.mac),
    )
    .map((nic) => ({
      networkName: nic.network,
      interface: nameOf(nic),
      macAddress: nic.mac,
      ipAddress: nic.pin,
    }));
  return [...kept, ...added];
}

/** A pin on the VM that the Go controller never applied must not move it now. */
function annotationsFor(
  nics: Nic[],
  { existing, holds }: VmInput,
): Record<string, string> | undefined {
  const { annotations, labels } = existing?.metadata ?? {};
  if (existing && labels?.[LABEL.generated] === 'true' && !isLeftByGo(existing)) return annotations;
  const isIgnored = ({ name, network, mac, pin }: Nic) =>
    existing
      ? claimsOf(existing).some(
          (claim) => claim.network === network && claim.mac === mac && contradicts(pin, claim),
        )
      : holds.some((hold) => hold.interface === name && pin && hold.ignoredPin === pin);
  const ignored = writeRecord(
    nics.filter(isIgnored).map(({ mac, name, pin }) => [mac ?? name, pin]),
  );
  return ignored ? { ...annotations, [ANNOTATION.ignoredPins]: ignored } : annotations;
}
