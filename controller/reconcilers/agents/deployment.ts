// The Deployment that a pool should have.
import { digest } from '../../../shared/digest.ts';
import type { Deployment } from '../../../shared/kube/kinds.ts';
import { agentLabelsOf, deploymentNameOf } from '../../../shared/resources/agent-names.ts';
import { GROUP } from '../../../shared/resources/names.ts';
import { deviceOf } from '../../../shared/resources/nodes.ts';
import { same } from '../../runtime/same.ts';
import type { Placement } from './placement.ts';
import { podTemplate, type TemplateInput } from './pod-template.ts';
import type { Count } from './replicas.ts';

/** `DIGEST@GENERATION`: what the controller last wrote, and the generation that this made. */
const APPLIED = `${GROUP}/applied`;
/** The number of extra replicas is stored so that a new leader keeps them. */
const EXTRA_REPLICAS = `${GROUP}/extra-replicas`;

export interface DeploymentInput extends TemplateInput {
  count: Count;
  placement: Pick<Placement, 'carriers' | 'eligible'>;
}

export function countOf({ metadata, spec }: Deployment): Count {
  return { total: spec?.replicas ?? 0, extra: Number(metadata.annotations?.[EXTRA_REPLICAS]) || 0 };
}

export function containerOf(deployment: Deployment | undefined) {
  return deployment?.spec?.template.spec?.containers[0];
}

/**
 * The Deployment to write, or undefined if the live one is as it should be. The API server fills in
 * defaults, so the two specs cannot be compared; any edit by someone else shows in the generation.
 */
export function deploymentToWrite(input: DeploymentInput): Deployment | undefined {
  const { pool, count, settings, live } = input;
  const spec = deploymentSpec(input);
  const labels = { ...live?.metadata.labels, ...agentLabelsOf(pool.metadata) };
  const notes = { [EXTRA_REPLICAS]: `${count.extra}` };
  const stamp = (generation: number) =>
    `${digest(JSON.stringify([spec, notes]), 16)}@${generation}`;
  const generation = live?.metadata.generation ?? 0;
  if (
    live?.metadata.annotations?.[APPLIED] === stamp(generation) &&
    same(labels, live.metadata.labels)
  ) {
    return undefined;
  }
  const name = deploymentNameOf(pool.metadata);
  const annotations = { ...live?.metadata.annotations, ...notes, [APPLIED]: stamp(generation + 1) };
  return {
    metadata: { ...live?.metadata, namespace: settings.namespace, name, labels, annotations },
    spec,
  };
}

function deploymentSpec(input: DeploymentInput): NonNullable<Deployment['spec']> {
  return {
    replicas: input.count.total,
    revisionHistoryLimit: 2,
    selector: { matchLabels: agentLabelsOf(input.pool.metadata) },
    strategy: {
      type: 'RollingUpdate',
      rollingUpdate: shouldSurge(input)
        ? { maxSurge: 1, maxUnavailable: 0 }
        : { maxSurge: 0, maxUnavailable: 1 },
    },
    template: podTemplate(input),
  };
}

/** A single replica starts its successor first. Several are replaced in turn, with no spare node. */
function shouldSurge({
  count,
  network,
  placement: { carriers, eligible },
}: DeploymentInput): boolean {
  // The spread constraint counts the nodes that lack the device, and would hold the successor for them.
  const hasNoSecondNode =
    deviceOf(network) !== undefined && eligible.size === 1 && carriers.size > 1;
  return count.total === 1 && !hasNoSecondNode;
}
