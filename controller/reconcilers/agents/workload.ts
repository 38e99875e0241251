// The Deployment and the disruption budget that a pool should have.
import type { V1Container, V1PodSpec } from '@kubernetes/client-node';
import { digest } from '../../../shared/digest.ts';
import type { Deployment, DisruptionBudget } from '../../../shared/kube/kinds.ts';
import { keyOf, refOf, type Wire } from '../../../shared/kube/object.ts';
import { agentLabelsOf, deploymentNameOf } from '../../../shared/resources/agent-names.ts';
import type { Network } from '../../../shared/resources/foreign.ts';
import { holdsImage, networkOf, type IPPool } from '../../../shared/resources/ippool.ts';
import { ANNOTATION, GROUP } from '../../../shared/resources/names.ts';
import { carrierLabelOf } from '../../../shared/resources/nodes.ts';
import { same } from '../../runtime/same.ts';
import type { AgentSettings } from './settings.ts';

const NIC = 'eth1';
const STATE_DIR = '/var/lib/vm-dhcp';
const HTTP_PORT = 8080;
/** `DIGEST@GENERATION`: what the controller last wrote, and the generation that this made. */
const APPLIED = `${GROUP}/applied`;
const RESTARTED_AT = 'kubectl.kubernetes.io/restartedAt';

export interface DeploymentInput {
  pool: IPPool;
  network: Network;
  replicas: number;
  settings: AgentSettings;
  live: Deployment | undefined;
}

/**
 * The Deployment to write, or undefined if the live one is as it should be. The API server fills in
 * defaults, so the two specs cannot be compared; any edit by someone else shows in the generation.
 */
export function deploymentToWrite(input: DeploymentInput): Deployment | undefined {
  const { pool, settings, live } = input;
  const spec = deploymentSpec(input);
  const labels = { ...live?.metadata.labels, ...agentLabelsOf(pool.metadata) };
  const stamp = (generation: number) => `${digest(JSON.stringify(spec), 16)}@${generation}`;
  const generation = live?.metadata.generation ?? 0;
  if (
    live?.metadata.annotations?.[APPLIED] === stamp(generation) &&
    same(labels, live.metadata.labels)
  ) {
    return undefined;
  }
  const name = deploymentNameOf(pool.metadata);
  const annotations = { ...live?.metadata.annotations, [APPLIED]: stamp(generation + 1) };
  return {
    metadata: { ...live?.metadata, namespace: settings.namespace, name, labels, annotations },
    spec,
  };
}

function deploymentSpec(input: DeploymentInput): NonNullable<Deployment['spec']> {
  const { pool, replicas, live } = input;
  const labels = agentLabelsOf(pool.metadata);
  const { namespace, name } = refOf(networkOf(pool));
  // Undoing `kubectl rollout restart` would only restart the agents a second time.
  const restartedAt = live?.spec?.template.metadata?.annotations?.[RESTARTED_AT];
  const annotations = {
    [ANNOTATION.podNetworks]: JSON.stringify([{ namespace, name, interface: NIC }]),
    ...(restartedAt && { [RESTARTED_AT]: restartedAt }),
  };
  return {
    replicas,
    revisionHistoryLimit: 2,
    selector: { matchLabels: labels },
    // A lone replica starts its successor beside itself. Two take turns, and so need no third node.
    strategy: {
      type: 'RollingUpdate',
      rollingUpdate:
        replicas === 1 ? { maxSurge: 1, maxUnavailable: 0 } : { maxSurge: 0, maxUnavailable: 1 },
    },
    template: { metadata: { labels, annotations }, spec: podSpec(input) },
  };
}

function podSpec(input: DeploymentInput): Wire<V1PodSpec> {
  const { pool, network, settings } = input;
  const key = carrierLabelOf(network);
  const nodeSelectorTerms = key && [
    { matchExpressions: [{ key, operator: 'In', values: ['true'] }] },
  ];
  return {
    serviceAccountName: settings.serviceAccount,
    priorityClassName: settings.priorityClassName || undefined,
    imagePullSecrets: settings.imagePullSecrets,
    terminationGracePeriodSeconds: 5,
    enableServiceLinks: false,
    affinity: nodeSelectorTerms
      ? { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } } }
      : undefined,
    // Unlike anti-affinity, this lets replicas share the last usable node, and only that.
    topologySpreadConstraints: [
      {
        topologyKey: 'kubernetes.io/hostname',
        maxSkew: 1,
        whenUnsatisfiable: 'DoNotSchedule',
        nodeAffinityPolicy: 'Honor',
        nodeTaintsPolicy: 'Honor',
        labelSelector: { matchLabels: agentLabelsOf(pool.metadata) },
      },
    ],
    // The controller moves agents off a dead node at once if another can take them. If none can,
    // they may well still be serving, and Kubernetes must not evict them five minutes later.
    tolerations: [
      ...['not-ready', 'unreachable'].map((state) => ({
        key: `node.kubernetes.io/${state}`,
        operator: 'Exists',
        effect: 'NoExecute',
      })),
      ...settings.tolerations,
    ],
    securityContext: { seccompProfile: { type: 'RuntimeDefault' } },
    containers: [container(input)],
    volumes: [{ name: 'state', emptyDir: {} }],
  };
}

function container({ pool, settings, live }: DeploymentInput): Wire<V1Container> {
  const held = holdsImage(pool) ? live?.spec?.template.spec?.containers[0]?.image : undefined;
  const probe = (path: string) => ({ httpGet: { path, port: HTTP_PORT }, timeoutSeconds: 3 });
  return {
    name: 'agent',
    image: held ?? settings.image,
    imagePullPolicy: settings.imagePullPolicy,
    args: [
      ['--ippool-ref', keyOf(pool.metadata)],
      ['--nic', NIC],
      ['--state-dir', STATE_DIR],
      settings.dryRun ? ['--dry-run'] : [],
    ].flat(),
    env: [{ name: 'VM_DHCP_AGENT_NAME', valueFrom: { fieldRef: { fieldPath: 'metadata.name' } } }],
    ports: [{ name: 'metrics', containerPort: HTTP_PORT }],
    readinessProbe: { ...probe('/readyz'), periodSeconds: 1 },
    livenessProbe: { ...probe('/healthz'), periodSeconds: 10, initialDelaySeconds: 5 },
    resources: settings.resources,
    // Kubernetes gives added capabilities to root alone.
    securityContext: {
      runAsUser: 0,
      allowPrivilegeEscalation: false,
      readOnlyRootFilesystem: true,
      capabilities: { drop: ['ALL'], add: ['NET_ADMIN', 'NET_RAW', 'NET_BIND_SERVICE'] },
    },
    volumeMounts: [{ name: 'state', mountPath: STATE_DIR }],
  };
}

/** The budget to write, or undefined if the live one is as it should be. */
export function budgetToWrite(
  pool: IPPool,
  namespace: string,
  replaceable: boolean,
  live: DisruptionBudget | undefined,
): DisruptionBudget | undefined {
  const matchLabels = agentLabelsOf(pool.metadata);
  const labels = { ...live?.metadata.labels, ...matchLabels };
  const spec = {
    selector: { matchLabels },
    // With no node left to take a replica, holding the last one would block the drain for ever.
    maxUnavailable: replaceable ? 1 : '100%',
    // A paused pool's agents are unready, and would otherwise block every drain.
    unhealthyPodEvictionPolicy: 'AlwaysAllow',
  };
  if (live && same(spec, live.spec) && same(labels, live.metadata.labels)) return undefined;
  const name = deploymentNameOf(pool.metadata);
  return { metadata: { ...live?.metadata, namespace, name, labels }, spec };
}
