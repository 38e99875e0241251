import { existsSync } from 'node:fs';
import { messageOf } from '../../shared/errors.ts';
import { createCgroups, removeCgroups } from '../system/cgroups.ts';
import { IS_ROOT } from '../system/sandbox.ts';

/** Why real nodes cannot start on this machine, if they cannot. */
export async function nodesObstacle(): Promise<string | undefined> {
  if (!IS_ROOT) return 'nodes need root';
  if (!existsSync('/dev/kmsg')) return 'the kubelet needs /dev/kmsg';
  const trial = `vm-dhcp-trial-${process.pid}-`;
  try {
    const cgroups = await createCgroups(trial);
    return cgroups.length > 0 ? undefined : 'nodes need cgroups, and none are mounted';
  } catch (error) {
    return `nodes need cgroups that can be written (${messageOf(error)})`;
  } finally {
    await removeCgroups(trial);
  }
}
