import type { ApiServer } from '../../lab/index.ts';
import { CONFIGS } from '../../shared/resources/config.ts';
import { VIRTUAL_MACHINES } from '../../shared/resources/foreign.ts';
import { IPPOOLS } from '../../shared/resources/ippool.ts';
import * as go from './state.ts';

/** Installs the stand-in release, with a pool and three VMs that hold addresses in it. */
export async function installGoAddon(api: ApiServer, ...helmFlags: string[]): Promise<void> {
  const { client } = api;
  const where = ['--namespace', go.NAMESPACE, '--create-namespace'];
  // Helm 3, which Harvester runs, applies on the client.
  await api.helm([
    'install',
    go.RELEASE,
    go.GO_CHART,
    ...where,
    '--server-side=false',
    ...helmFlags,
  ]);

  const pool = await client.create(IPPOOLS, go.pool);
  await client.updateStatus(IPPOOLS, { ...pool, status: go.pool.status });
  for (const vm of go.VMS) {
    const { metadata } = await client.create(VIRTUAL_MACHINES, go.virtualMachineOf(vm));
    const config = go.configOf(vm, metadata.uid ?? '');
    const stored = await client.create(CONFIGS, config);
    await client.updateStatus(CONFIGS, { ...stored, status: config.status });
  }
}
