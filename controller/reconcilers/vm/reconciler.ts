// Gives each VirtualMachine a config of the same name. Garbage collection removes it with the VM.
import { isDeleting } from '../../../shared/kube/object.ts';
import { CONFIGS, isGenerated } from '../../../shared/resources/config.ts';
import { VIRTUAL_MACHINES } from '../../../shared/resources/foreign.ts';
import { readNics } from '../../../shared/resources/nics.ts';
import type { Context } from '../../cluster/context.ts';
import type { Reconciler } from '../../runtime/reconciler.ts';
import { same } from '../../runtime/same.ts';
import { on, ownKey } from '../../runtime/watches.ts';
import { planVm } from './plan.ts';

export function vmReconciler({ cluster, client, events }: Context): Reconciler {
  const { vms, configs } = cluster;
  return {
    name: 'vm',
    workers: 8,

    watches: [
      on(
        vms,
        ownKey,
        (now, before) =>
          now.metadata.uid !== before.metadata.uid || !same(readNics(now), readNics(before)),
      ),
      on(configs, (config) => ownKey(config).filter((key) => vms.get(key))),
    ],

    async reconcile(key) {
      const [vm, existing] = [vms.get(key), configs.get(key)];
      if (!vm || isDeleting(vm)) return;
      if (existing && (isDeleting(existing) || !isGenerated(existing))) return;

      const { config, problems } = planVm(vm, existing);
      for (const problem of problems) events.record(VIRTUAL_MACHINES, vm, problem);
      if (!config) {
        if (existing) await client.delete(CONFIGS, existing.metadata, existing.metadata);
      } else if (existing) {
        if (!same(config, existing)) configs.wrote(await client.update(CONFIGS, config));
      } else {
        // The config's deletion may be the first that we hear of the VM's.
        const live = await client.get(VIRTUAL_MACHINES, vm.metadata);
        if (!live || isDeleting(live) || live.metadata.uid !== vm.metadata.uid) return;
        configs.wrote(await client.create(CONFIGS, config));
      }
    },
  };
}
