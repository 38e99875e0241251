// A replica that starts after all the others have died must watch their Lease for its whole duration
// before it may lead. Agents that died with them cannot wait that long, so meanwhile it removes agent
// pods from lost nodes, and does nothing else.
//
// That is safe without the Lease: a removal names the pod's UID, and a leader would make the same one.
// So the wall clock may decide here, as it may not in the election.
import { setMaxListeners } from 'node:events';
import { sleep } from '../../shared/clock.ts';
import { LEASES, type Lease } from '../../shared/kube/kinds.ts';
import { LEADER_LEASE } from '../../shared/resources/names.ts';
import { blamesNode } from '../reconcilers/agents/pacing.ts';
import { podReconciler } from '../reconcilers/agents/pod-reconciler.ts';
import { runReconciler } from '../runtime/reconciler.ts';
import { contextFor, type LeaderOptions } from './term.ts';

const POLL_MS = 1_000;
/** How old the last look at the Lease may be, as after a freeze, for a write to go out. */
const TRUSTED_FOR_MS = 5_000;

/** Resolves once somebody renews or takes the Lease; at once, if its holder seems alive. */
export async function actAsCaretaker(options: LeaderOptions, stop: AbortSignal): Promise<void> {
  const { client, log, metrics, agents } = options;
  const read = () => client.get(LEASES, LEADER_LEASE, { signal: stop }).catch(() => undefined);
  const first = await read();
  if (!first || !isAbandoned(first)) return;

  log.warn('the leader Lease is abandoned; moving agents off lost nodes until there is a leader');
  const duty = new AbortController();
  const { signal } = duty;
  setMaxListeners(0, signal);
  let trustedUntil = 0;
  const guard = () => {
    if (performance.now() > trustedUntil) duty.abort();
    signal.throwIfAborted();
  };
  const watchLease = async () => {
    do {
      trustedUntil = performance.now() + TRUSTED_FOR_MS;
      await sleep(POLL_MS, stop);
    } while ((await read())?.metadata.resourceVersion === first.metadata.resourceVersion);
    duty.abort();
  };

  const context = contextFor(options, { signal, guard });
  const reconciler = podReconciler(context, agents, metrics, blamesNode);
  await Promise.all([watchLease(), runReconciler(reconciler, { log, metrics, signal })]);
}

function isAbandoned({ spec }: Lease): boolean {
  if (!spec?.holderIdentity || !spec.renewTime) return false;
  return Date.now() - Date.parse(spec.renewTime) > (spec.leaseDurationSeconds ?? 0) * 1_000;
}
