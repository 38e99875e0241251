// The last links: agents that are ready, and what they have heard from the guest.
import type { Mac } from '../../shared/address.ts';
import {
  agentStatusSchema,
  leaseActivitySchema,
  type LeaseActivity,
} from '../../shared/agent-report.ts';
import type { KubeClient } from '../../shared/kube/client.ts';
import type { Pod } from '../../shared/kube/kinds.ts';
import { conditionOf } from '../../shared/resources/conditions.ts';
import type { Network } from '../../shared/resources/foreign.ts';
import { networkOf, type IPPool } from '../../shared/resources/ippool.ts';
import { LABEL } from '../../shared/resources/names.ts';
import { carrierLabelOf, carries } from '../../shared/resources/nodes.ts';
import { ask, readFleet, type Fleet } from '../agents.ts';
import { age } from '../terminal.ts';
import { broken, note, ok, type Step } from './step.ts';

export interface Grant {
  pool: IPPool;
  network: Network | undefined;
  mac: Mac;
  address: string;
}

export async function checkAgents(client: KubeClient, grant: Grant): Promise<Step[]> {
  const fleet = await readFleet(client, [grant.pool]);
  const pods = fleet.podsOf?.(grant.pool);
  const ready = pods?.filter((pod) => fleet.isHealthy(pod)) ?? [];
  if (ready.length === 0) return withoutReadyPods(grant, fleet, pods);

  const nodes = ready.map((pod) => pod.spec?.nodeName ?? pod.metadata.name).join(' and ');
  const found = ok('agents', `${ready.length} of ${pods?.length} ready, on ${nodes}`);
  const reports = await Promise.all(ready.map((pod) => interview(client, pod, grant.mac)));
  const answered = reports.flatMap(({ answer }) => answer ?? []);
  const [first] = answered;
  if (!first) return [found, note('guest', `cannot ask the agents: ${reports[0]?.failure}`)];

  const serving = answered.filter(({ status }) => status.serving);
  const logs = `kubectl -n ${ready[0]?.metadata.namespace} logs ${first.status.name}`;
  if (serving.length === 0) {
    const message = `no agent is serving: ${first.status.reason ?? 'no reason given'}`;
    return [broken('agents', 'AgentsIdle', message, logs)];
  }
  if (serving.every(({ activity }) => activity.address !== grant.address)) {
    const cause = first.status.current ? '' : '; they cannot reach the API server';
    return [broken('agents', 'AgentsBehind', `no agent knows this lease yet${cause}`, logs)];
  }
  return [found, lastHeard(answered.map(({ activity }) => activity))];
}

async function interview(client: KubeClient, pod: Pod, mac: Mac) {
  const [status, activity] = await Promise.all([
    ask(client, pod, 'status', agentStatusSchema),
    ask(client, pod, `activity/${mac}`, leaseActivitySchema),
  ]);
  return {
    answer: status.answer &&
      activity.answer && { status: status.answer, activity: activity.answer },
    failure: status.failure ?? activity.failure,
  };
}

/** `pods` is undefined if the user may not list them. The pool's condition then stands in. */
function withoutReadyPods({ pool, network }: Grant, fleet: Fleet, pods: Pod[] | undefined): Step[] {
  const { status, reason } = conditionOf(pool, 'AgentReady') ?? {};
  const label = carrierLabelOf(network);
  const stranded = fleet.nodes
    ? label !== undefined && !fleet.nodes.some((node) => carries(node, network))
    : reason === 'NoNode';
  if (stranded) {
    const lack = label ? `: none has the label ${label}=true` : '';
    const message = `no node carries network ${networkOf(pool)}${lack}`;
    return [
      broken('agents', 'NoNode', message, 'give its cluster network an uplink on some nodes'),
    ];
  }
  if (reason === 'NotManaged' && !pods?.length) {
    return [note('agents', 'the controller runs with --no-agent, so they are not checked')];
  }
  if (!pods && status === 'True') {
    const denied = 'cannot ask the agents: access denied to their pods and pods/proxy';
    return [ok('agents', "ready, by the pool's condition"), note('guest', denied)];
  }
  const states = pods?.map((pod) => `${pod.metadata.name} is ${whyUnready(pod)}`).join(', ');
  const selector = `${LABEL.poolNamespace}=${pool.metadata.namespace},${LABEL.poolName}=${pool.metadata.name}`;
  const fix = `read their events: kubectl describe deployments,pods -A -l ${selector}`;
  const detail = pods ? `: ${states || 'the pool has no agent pod'}` : '';
  return [broken('agents', 'AgentsNotReady', `no agent is ready${detail}`, fix)];
}

function whyUnready({ metadata, spec, status }: Pod): string {
  if (metadata.deletionTimestamp) return 'terminating';
  if (!spec?.nodeName) return 'not scheduled';
  const waiting = status?.containerStatuses?.[0]?.state?.waiting?.reason;
  return `${waiting ? `in ${waiting}` : 'not ready'} on ${spec.nodeName}`;
}

/** Replicas hear one broadcast within moments of each other, and a standby may stay silent. */
const SAME_MESSAGE_MS = 1_000;

export function lastHeard(activities: LeaseActivity[], now = Date.now()): Step {
  const heard = activities
    .flatMap(({ last }) => last ?? [])
    .sort((a, b) => Date.parse(b.time) - Date.parse(a.time));
  const [latest] = heard;
  if (!latest) {
    const [since = ''] = activities.map((activity) => activity.since).sort();
    const watched = `the agents have listened for ${age(since, now)}`;
    return note('guest', `it has never asked (${watched}); is it running, with a DHCP client?`);
  }
  const { time, asked, requested, answered, dropped } =
    heard.find(
      (each) =>
        each.answered &&
        each.asked === latest.asked &&
        Date.parse(latest.time) - Date.parse(each.time) < SAME_MESSAGE_MS,
    ) ?? latest;
  const message = `last heard ${age(time, now)} ago: ${asked}${requested ? ` for ${requested}` : ''}`;
  if (asked === 'DECLINE') {
    const fix = 'find the host that uses it with arping, or pin the VM to another address';
    return broken('guest', 'Declined', `${message}; another host has that address`, fix);
  }
  if (!answered) return note('guest', `${message}, not answered${dropped ? ` (${dropped})` : ''}`);
  return (answered === 'NAK' ? note : ok)('guest', `${message}, answered ${answered}`);
}
