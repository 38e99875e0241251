import type { KubeClient } from '../../shared/kube/client.ts';
import type { Logger } from '../../shared/log.ts';
import { InstalledCrds } from '../cluster/installed-crds.ts';

export function warnIfCrdsAreOld(client: KubeClient, log: Logger): Promise<void> {
  return new InstalledCrds(client, log).check();
}
