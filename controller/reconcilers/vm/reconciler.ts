// Gives each VirtualMachine a config of the same name, and so each instance that has no VM. Garbage
// collection removes the config with its owner.
import { messageOf } from '../../../shared/errors.ts';
import { IPV4 } from '../../../shared/ipam/family.ts';
import { nicHolder } from '../../../shared/ipam/holders.ts';
import { isForbidden } from '../../../shared/kube/errors.ts';
import { isDeleting, type KubeObject, type Resource } from '../../../shared/kube/object.ts';
import { CONFIGS, isGenerated, type Config } from '../../../shared/resources/config.ts';
import { INSTANCES, VIRTUAL_MACHINES } from '../../../shared/resources/foreign.ts';
import { readNics, type Machine } from '../../../shared/resources/nics.ts';
import { storedLeasesOf } from '../../allocator/stored-leases.ts';
import type { Context } from '../../cluster/context.ts';
import { machineChanged } from '../../cluster/machines.ts';
import type { Reconciler } from '../../runtime/reconciler.ts';
import { same } from '../../runtime/same.ts';
import { on, ownKey } from '../../runtime/watches.ts';
import { planVm } from './plan.ts';
import { sameSettings } from './settings.ts';

export function vmReconciler({ cluster, client, events }: Context): Reconciler {
  const { vms, instances, configs, crds } = cluster;
  const withoutVm = (object: KubeObject) => ownKey(object).filter((key) => !vms.get(key));

  const leasesOf = (vm: string, machine: Machine) =>
    readNics(machine).flatMap(({ network, name }) => {
      const pool = cluster.poolFor(network);
      return pool ? storedLeasesOf(pool, IPV4).leases.of(nicHolder({ vm, interface: name })) : [];
    });

  async function create(config: Config, machine: Machine, kind: Resource<Machine>) {
    // The config's deletion may be the first that we hear of the VM's.
    const live = await client.get(kind, machine.metadata);
    if (!live || isDeleting(live) || live.metadata.uid !== machine.metadata.uid) return;
    try {
      configs.wrote(await client.create(CONFIGS, config));
    } catch (error) {
      if (isForbidden(error)) {
        events.record(kind, machine, { reason: 'ConfigRefused', message: messageOf(error) });
      }
      throw error;
    }
  }

  return {
    name: 'vm',
    workers: 8,
    laneOf(key) {
      const machine = cluster.machineOf(key);
      return (machine && readNics(machine)[0]?.network) ?? '';
    },
    watches: [
      on(vms, ownKey, machineChanged),
      on(instances, withoutVm, machineChanged),
      on(configs, (config) => ownKey(config).filter(cluster.machineOf)),
      on(crds, () => [...vms.list(), ...instances.list()].flatMap(ownKey)),
    ],

    async reconcile(key) {
      const [machine, existing] = [cluster.machineOf(key), configs.get(key)];
      if (crds.areOutdated) return;
      if (!machine || (existing && (isDeleting(existing) || !isGenerated(existing)))) return;
      const kind = vms.get(key) ? VIRTUAL_MACHINES : INSTANCES;

      const { config, problems } = planVm({
        machine,
        kind,
        existing,
        leases: existing ? [] : leasesOf(key, machine),
      });
      for (const problem of problems) events.record(kind, machine, problem);
      if (!config) {
        if (existing) await client.delete(CONFIGS, existing.metadata, existing.metadata);
      } else if (!existing) {
        await create(config, machine, kind);
      } else if (!same(config, existing) || !sameSettings(config, existing)) {
        configs.wrote(await client.update(CONFIGS, config));
      }
    },
  };
}
