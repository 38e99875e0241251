// Takes a simulated instance through its life in a real API server, one write for each step.
import type { KubeClient } from '../../shared/kube/client.ts';
import { keyOf, type Metadata, type ObjectRef } from '../../shared/kube/object.ts';
import {
  INSTANCES,
  VIRTUAL_MACHINES,
  type MachineSpec,
  type VirtualMachine,
} from '../../shared/resources/foreign.ts';
import { SimulatedInstance } from './simulated-instance.ts';

/** It keeps a deleted instance in the API until its guest has stopped. */
const FINALIZER = 'kubevirt.io/foregroundDeleteVirtualMachine';

export class RunningVm {
  readonly guest: SimulatedInstance;
  readonly #client: KubeClient;
  readonly #ref: ObjectRef;

  private constructor(client: KubeClient, ref: ObjectRef, spec: MachineSpec) {
    this.guest = new SimulatedInstance(spec, ref.namespace);
    this.#client = client;
    this.#ref = ref;
  }

  /** Makes the instance of a VM, and takes it as far as `Scheduled`. */
  static async schedule(client: KubeClient, ref: ObjectRef): Promise<RunningVm> {
    const vm = await readVm(client, ref);
    return RunningVm.scheduleAlone(
      client,
      SimulatedInstance.metadataFor(vm),
      vm.spec?.template?.spec ?? {},
    );
  }

  /** The same for an instance that has no VM. */
  static async scheduleAlone(
    client: KubeClient,
    metadata: Metadata,
    spec: MachineSpec,
  ): Promise<RunningVm> {
    const self = new RunningVm(
      client,
      { namespace: metadata.namespace, name: metadata.name },
      spec,
    );
    await client.create(INSTANCES, {
      metadata: { ...metadata, finalizers: [FINALIZER] },
      ...self.guest.fields,
    });
    await self.step((guest) => guest.schedule());
    return self;
  }

  static async start(client: KubeClient, ref: ObjectRef): Promise<RunningVm> {
    return (await RunningVm.schedule(client, ref)).boot();
  }

  /** Of its first NIC. */
  get mac(): string {
    const [nic] = this.guest.nics;
    if (!nic) throw new Error(`instance ${keyOf(this.#ref)} has no NIC yet`);
    return nic.mac;
  }

  /** Changes the guest, and reports the change. */
  async step(change: (guest: SimulatedInstance) => void): Promise<this> {
    change(this.guest);
    await this.#client.patch(INSTANCES, this.#ref, this.guest.fields);
    return this;
  }

  boot(): Promise<this> {
    return this.step((guest) => guest.boot());
  }

  /** Call after an edit of the VM's template. */
  async followTemplate(): Promise<void> {
    const vm = await readVm(this.#client, this.#ref);
    await this.step((guest) => guest.follow(vm));
  }

  async migrate(): Promise<void> {
    await this.step((guest) => guest.startMigration());
    await this.step((guest) => guest.finishMigration());
  }

  /** The guest runs on through its grace period, or for good if its node is dead. */
  async askToStop(): Promise<void> {
    await this.#client.delete(INSTANCES, this.#ref);
  }

  async stop(): Promise<void> {
    await this.askToStop();
    await this.step((guest) => guest.end());
    await this.#client.patch(INSTANCES, this.#ref, { metadata: { finalizers: null } });
  }
}

async function readVm(client: KubeClient, ref: ObjectRef): Promise<VirtualMachine> {
  const vm = await client.get(VIRTUAL_MACHINES, ref);
  if (!vm) throw new Error(`there is no VirtualMachine ${keyOf(ref)}`);
  return vm;
}
