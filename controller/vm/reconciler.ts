// Gives each VirtualMachine a config of the same name. Garbage collection removes it with the VM.
import { isDeleting, keyOf } from '../../shared/kube/object.ts';
import { CONFIGS } from '../../shared/resources/config.ts';
import { VIRTUAL_MACHINES } from '../../shared/resources/foreign.ts';
import { versions, type Context, type Reconciler } from '../reconciler.ts';
import { same } from '../same.ts';
import { readNics } from './nics.ts';
import { isGenerated, planVm } from './plan.ts';

export function vmReconciler({ cluster, client, events }: Context): Reconciler {
  const { vms, configs } = cluster;
  return {
    name: 'vm',
    workers: 8,

    watch(follow, enqueue) {
      follow(vms, (now, before) => {
        const alike = before?.metadata.uid === now?.metadata.uid;
        if (now && !(before && alike && same(readNics(now), readNics(before)))) {
          enqueue(keyOf(now.metadata));
        }
      });
      follow(configs, (now, before) => {
        for (const { metadata } of versions(now, before)) {
          if (vms.get(keyOf(metadata))) enqueue(keyOf(metadata));
        }
      });
    },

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
