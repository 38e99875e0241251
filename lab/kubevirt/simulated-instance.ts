// One run of a VM, as KubeVirt reports it. It is a stand-in: each method is one change that the real
// controller or handler makes to a VirtualMachineInstance, in the order and form that they make it.
import { randomBytes } from 'node:crypto';
import type { Instance, MachineSpec, VirtualMachine } from '../../shared/resources/foreign.ts';
import { qualifyNetwork } from '../../shared/resources/names.ts';

/** A NIC that the guest really has. The instance's spec can be ahead of this, and its status behind. */
export interface GuestNic {
  name: string;
  /** As `NS/NAME`. */
  network: string;
  mac: string;
}

const randomMac = () => `1e${randomBytes(5).toString('hex')}`.replace(/..(?!$)/g, '$&:');

export class SimulatedInstance {
  phase: 'Pending' | 'Scheduled' | 'Running' | 'Failed' = 'Pending';
  nics: GuestNic[] = [];
  /** The MACs that the guest's own agent reports, which it is free to make up. */
  claimedMacs: string[] = [];
  readonly #namespace: string | undefined;
  readonly #pickMac: () => string;
  readonly #spec: MachineSpec;
  #node = 0;
  #migrationRequired = false;
  /** During a migration: the spec that its target was made from. */
  #target: MachineSpec | undefined;
  /** The spec has an edit that the guest does not have yet. */
  #isEdited = false;

  constructor(spec: MachineSpec, namespace: string | undefined, pickMac = randomMac) {
    this.#spec = structuredClone(spec);
    this.#namespace = namespace;
    this.#pickMac = pickMac;
    this.#dropAbsent();
  }

  /** A VM's annotations do not reach its instance. */
  static metadataFor({ metadata: { namespace, name, uid = '' } }: VirtualMachine) {
    const owner = {
      apiVersion: 'kubevirt.io/v1',
      kind: 'VirtualMachine',
      name,
      uid,
      controller: true,
    };
    return { namespace, name, ownerReferences: [owner] };
  }

  get fields(): Pick<Instance, 'spec' | 'status'> {
    const named = this.#interfaces.flatMap(({ name }) => {
      const mac = this.#target ? undefined : this.nics.find((nic) => nic.name === name)?.mac;
      return { name, mac, infoSource: mac ? 'domain, multus-status' : 'multus-status' };
    });
    const fromGuest = this.claimedMacs.map((mac) => ({ mac, infoSource: 'guest-agent' }));
    const scheduled = this.phase !== 'Pending';
    return {
      spec: structuredClone(this.#spec),
      status: {
        phase: this.phase,
        nodeName: scheduled ? `node-${(this.#node % 3) + 1}` : undefined,
        interfaces: scheduled ? [...fromGuest, ...named] : [],
        conditions: this.#migrationRequired ? [{ type: 'MigrationRequired', status: 'True' }] : [],
      },
    };
  }

  /** Its interfaces are in the status from now on, with no MAC yet. */
  schedule(): void {
    if (this.phase === 'Pending') this.phase = 'Scheduled';
  }

  /** A MAC that KubeVirt picks is new at each start, and never enters the spec. */
  boot(): void {
    if (this.phase !== 'Pending' && this.phase !== 'Scheduled') return;
    this.phase = 'Running';
    this.#plugIn(this.#spec);
  }

  /** The guest has stopped. Its status still shows its MACs. */
  end(): void {
    this.phase = 'Failed';
  }

  /**
   * Takes in what can change in a running VM: a NIC's network, a new NIC, and `state: absent`. An
   * edited MAC or a removed NIC waits for the next start. An edit during a migration sets
   * `MigrationRequired` only at the next call after that migration.
   */
  follow({ spec }: VirtualMachine): void {
    if (this.phase !== 'Running') return;
    const { domain, networks = [] } = spec?.template?.spec ?? {};
    const before = JSON.stringify(this.#spec);
    for (const wanted of domain?.devices?.interfaces ?? []) {
      const present = this.#interfaces.find(({ name }) => name === wanted.name);
      const network = networks.find(({ name }) => name === wanted.name);
      if (!network || present?.state === 'absent' || (!present && wanted.state === 'absent'))
        continue;
      if (!present) this.#interfaces.push({ ...wanted });
      else if (wanted.state === 'absent') present.state = 'absent';
      const others = this.#spec.networks ?? [];
      const at = others.findIndex(({ name }) => name === network.name);
      this.#spec.networks = at < 0 ? [...others, network] : others.with(at, network);
    }
    if (JSON.stringify(this.#spec) !== before) this.#isEdited = true;
    if (this.#target) this.unplug();
    else this.#migrationRequired = this.#isEdited;
  }

  /** An absent NIC leaves the guest within a second, and the spec only with a migration. */
  unplug(): void {
    const absent = this.#interfaces.filter(({ state }) => state === 'absent');
    this.nics = this.nics.filter((nic) => !absent.some(({ name }) => name === nic.name));
  }

  /** Meanwhile its named interfaces lose their MACs. */
  startMigration(): void {
    if (this.phase !== 'Running') return;
    this.unplug();
    if (this.#target) return;
    this.#target = structuredClone(this.#spec);
    this.#isEdited = false;
  }

  /** The guest is on another node, and on the networks that its spec had when the migration began. */
  finishMigration(): void {
    if (this.phase !== 'Running' || !this.#target) return;
    this.#node++;
    this.#dropAbsent();
    this.#plugIn(this.#target);
    this.#target = undefined;
    this.#migrationRequired = false;
  }

  get #interfaces() {
    return this.#spec.domain?.devices?.interfaces ?? [];
  }

  #dropAbsent(): void {
    const interfaces = this.#interfaces.filter(({ state }) => state !== 'absent');
    this.#spec.domain = { ...this.#spec.domain, devices: { interfaces } };
    this.#spec.networks = this.#spec.networks?.filter((network) =>
      interfaces.some(({ name }) => name === network.name),
    );
  }

  #plugIn({ networks = [] }: MachineSpec): void {
    const plugged = this.#interfaces.filter(({ name }) => networks.some((it) => it.name === name));
    this.nics = plugged.map(({ name, macAddress }) => {
      const networkName = networks.find((each) => each.name === name)?.multus?.networkName;
      const mac =
        this.nics.find((nic) => nic.name === name)?.mac ?? (macAddress || this.#pickMac());
      return {
        name,
        network: networkName ? qualifyNetwork(networkName, this.#namespace) : '',
        mac,
      };
    });
  }
}
