// What a pool's status tells its replicas of one another: the owner, their MACs, and whether the
// server address has been theirs.
import * as z from 'zod';
import { parseMac } from '../../../shared/address.ts';
import type { VlanReport } from '../../../shared/agent-report.ts';
import type { Pod } from '../../../shared/kube/kinds.ts';
import { byAge } from '../../../shared/kube/object.ts';
import { isGoPod } from '../../../shared/resources/agent-names.ts';
import { networkOf, type IPPool, type IPPoolStatus } from '../../../shared/resources/ippool.ts';
import { ANNOTATION } from '../../../shared/resources/names.ts';
import { isFresh, type Replica } from '../../cluster/agent-hearing.ts';
import { PROBED_ENOUGH_MS, type PoolReports } from '../../cluster/agent-reports.ts';

/** Multus lists each of a pod's interfaces under its network's `NS/NAME`. */
const networkStatusSchema = z.array(
  z.object({ name: z.string().optional(), mac: z.string().optional() }),
);

/** A replica that has stopped answering may have seen anything since. */
export const freshVlanOf = ({ contact, report }: Replica): VlanReport | undefined =>
  contact === 'answers' ? report?.vlan : undefined;

/** Whether there are agents that this leader has yet to ask. What the last one stored then stands. */
export function areUnasked({ replicas, failure }: PoolReports): boolean {
  return (
    failure === undefined &&
    replicas.some(({ pod }) => pod.status?.podIP && !isGoPod(pod)) &&
    replicas.every(({ contact }) => contact === 'never')
  );
}

/** The name moves only to a better replica. Agents settle a dead owner among themselves. */
export function chooseOwner(pool: IPPool, healthy: Replica[]): IPPoolStatus['agentPodRef'] {
  const named = pool.status?.agentPodRef;
  const faults = ({ hearing, report }: Replica) =>
    2 * Number(hearing === 'deaf') + Number(report?.current === false);
  const isNamed = ({ pod }: Replica) => Number(pod.metadata.name === named?.name);
  const hears = ({ hearing }: Replica) => Number(hearing === 'hears');
  const [best] = healthy.toSorted(
    (a, b) =>
      faults(a) - faults(b) ||
      isNamed(b) - isNamed(a) ||
      hears(b) - hears(a) ||
      byAge(a.pod, b.pod),
  );
  if (!best) return named;
  const { namespace, name, uid } = best.pod.metadata;
  return { namespace, name, uid, image: best.pod.spec?.containers[0]?.image };
}

/** A pod that was removed from a cut-off node runs on, so a MAC stays while it still answers. */
export function agentMacsOf(reports: PoolReports): string[] {
  const { pool, replicas } = reports;
  // Not every Multus writes the annotation, so an agent's own word counts too.
  const present = replicas.flatMap(({ pod, report }) => [
    ...attachedMacs(pod, networkOf(pool)),
    report?.vlan?.mac,
  ]);
  const peers = replicas.flatMap((replica) => freshVlanOf(replica)?.peers ?? []);
  const answers = (mac: string) =>
    peers.some((peer) => peer.mac === mac && isFresh(peer.answeredMsAgo));
  const kept = (pool.status?.agentMacs ?? []).filter((mac) => areUnasked(reports) || answers(mac));
  return [...new Set([...present, ...kept].flatMap((mac) => parseMac(mac ?? '') ?? []))].sort();
}

function attachedMacs({ metadata }: Pod, network: string): (string | undefined)[] {
  try {
    const text = metadata.annotations?.[ANNOTATION.networkStatus] ?? '[]';
    const attached = networkStatusSchema.parse(JSON.parse(text));
    return attached.filter(({ name }) => name === network).map(({ mac }) => mac);
  } catch {
    return [];
  }
}

/**
 * A deaf replica meets no stranger, and so claims any address. Its claim therefore counts only once
 * the others have had time to meet one.
 */
export function heldServerIpOf({ pool, replicas }: PoolReports): string | undefined {
  const serverIP = pool.spec?.ipv4Config?.serverIP;
  const vlans = replicas.flatMap((replica) => freshVlanOf(replica) ?? []);
  const doubts = (vlan: VlanReport) =>
    vlan.serverIP !== serverIP ||
    vlan.strangers.some(({ first }) => first) ||
    (!vlan.holdsServerIP &&
      (vlan.probingForMs ?? 0) < PROBED_ENOUGH_MS &&
      !vlan.peers.some(({ answeredMsAgo }) => isFresh(answeredMsAgo)));
  const held = vlans.some((vlan) => vlan.holdsServerIP) && !vlans.some(doubts);
  return held ? serverIP : pool.status?.heldServerIP;
}
