import type { Context } from '../../cluster/context.ts';
import type { Metrics } from '../../cluster/metrics.ts';
import type { Reconciler } from '../../runtime/reconciler.ts';
import { budgetReconciler } from './budget-reconciler.ts';
import { cleanupReconciler } from './cleanup-reconciler.ts';
import { deploymentReconciler } from './deployment-reconciler.ts';
import { podReconciler } from './pod-reconciler.ts';
import type { AgentSettings } from './settings.ts';

export interface AgentOptions {
  settings: AgentSettings;
  /** False with `--no-agent`. */
  runsAgents: boolean;
  metrics: Metrics;
}

/** All that the leader runs to keep pools' agents going. */
export function agentReconcilers(context: Context, options: AgentOptions): Reconciler[] {
  const { settings, runsAgents, metrics } = options;
  const makers = runsAgents ? [deploymentReconciler, budgetReconciler] : [];
  return [
    ...makers.map((maker) => maker(context, settings)),
    cleanupReconciler(context),
    podReconciler(context, settings, metrics),
  ];
}
