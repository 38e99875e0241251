// The work of one term of leadership.
import type { Subnet } from '../shared/address.ts';
import { aborted } from '../shared/clock.ts';
import { messageOf } from '../shared/errors.ts';
import type { KubeClient } from '../shared/kube/client.ts';
import type { Term } from '../shared/kube/elector.ts';
import { silentLogger, type Logger } from '../shared/log.ts';
import { readServiceRanges } from './admission/service-ranges.ts';
import { deploymentReconciler } from './agents/deployment-reconciler.ts';
import { podReconciler } from './agents/pod-reconciler.ts';
import type { AgentSettings } from './agents/settings.ts';
import type { Cluster } from './cluster.ts';
import { configReconciler } from './config/reconciler.ts';
import { EventRecorder } from './events.ts';
import { warnIfCrdsAreOld } from './install/crd-check.ts';
import type { Metrics } from './metrics.ts';
import { poolReconciler } from './pool/reconciler.ts';
import { runReconciler, type Context, type Reconciler } from './reconciler.ts';
import { vmReconciler } from './vm/reconciler.ts';

export interface LeaderOptions {
  client: KubeClient;
  cluster: Cluster;
  metrics: Metrics;
  log: Logger;
  agents: AgentSettings;
  runsAgents: boolean;
  serviceCidr: Subnet;
}

export function contextFor({ client: unscoped, cluster, log }: LeaderOptions, term: Term): Context {
  const client = unscoped.scoped(term);
  return { cluster, client, log, events: new EventRecorder(client, log), now: Date.now };
}

export async function lead(options: LeaderOptions, term: Term): Promise<void> {
  const { cluster, metrics, log, agents, runsAgents } = options;
  const { signal } = term;
  const context = contextFor(options, term);
  const { client } = context;
  const run = (reconciler: Reconciler) => runReconciler(reconciler, { log, metrics, signal });

  // A follower's caches may be behind what the last leader acted on, and acting on an older config
  // would free an address that is in use. VMs take longest to list, so only their reconciler waits.
  const refresh = (caches: Cluster['caches']) =>
    Promise.race([Promise.all(caches.map((cache) => cache.refresh())), aborted(signal)]);
  const vmsFresh = refresh([cluster.vms]);
  const [oldCrds, serviceRanges] = await Promise.all([
    warnIfCrdsAreOld(client, silentLogger()),
    readServiceRanges(client, options.serviceCidr).catch((error: unknown) => {
      log.warn({ error: messageOf(error) }, 'cannot read the service range; using --service-cidr');
      return [options.serviceCidr];
    }),
    refresh(cluster.caches.filter((cache) => cache !== cluster.vms)),
  ]);
  if (signal.aborted) return;

  cluster.serviceRanges = serviceRanges;
  metrics.leading = true;
  await Promise.all([
    run(poolReconciler(context, { runsAgents, oldCrds })),
    run(configReconciler(context)),
    run(deploymentReconciler(context, runsAgents ? agents : undefined)),
    run(podReconciler(context, agents, metrics)),
    vmsFresh.then(() => run(vmReconciler(context))),
  ]);
  metrics.leading = false;
}
