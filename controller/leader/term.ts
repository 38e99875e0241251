// The work of one term of leadership.
import type { Subnet } from '../../shared/address.ts';
import { aborted } from '../../shared/clock.ts';
import { messageOf } from '../../shared/errors.ts';
import type { KubeClient } from '../../shared/kube/client.ts';
import type { Term } from '../../shared/kube/elector.ts';
import { silentLogger, type Logger } from '../../shared/log.ts';
import type { Cluster } from '../cluster/cluster.ts';
import type { Context } from '../cluster/context.ts';
import type { Metrics } from '../cluster/metrics.ts';
import { readServiceRanges } from '../cluster/service-ranges.ts';
import { warnIfCrdsAreOld } from '../install/crd-check.ts';
import { agentReconcilers } from '../reconcilers/agents/reconcilers.ts';
import type { AgentSettings } from '../reconcilers/agents/settings.ts';
import { poolReconciler } from '../reconcilers/ippool/reconciler.ts';
import { vmReconciler } from '../reconcilers/vm/reconciler.ts';
import { configReconciler } from '../reconcilers/vmnetcfg/reconciler.ts';
import { EventRecorder } from '../runtime/events.ts';
import { runReconciler, type Reconciler } from '../runtime/reconciler.ts';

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
  return {
    cluster,
    client,
    log,
    events: new EventRecorder(client, log),
    elapsed: () => performance.now(),
    now: Date.now,
  };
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
    cluster.agentReports.follow(signal),
    ...agentReconcilers(context, { settings: agents, runsAgents, metrics }).map(run),
    vmsFresh.then(() => run(vmReconciler(context))),
  ]);
  metrics.leading = false;
}
