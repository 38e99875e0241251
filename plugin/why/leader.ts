import { sleep } from '../../shared/clock.ts';
import type { KubeClient } from '../../shared/kube/client.ts';
import { LEASES, type Lease } from '../../shared/kube/kinds.ts';
import { keyOf } from '../../shared/kube/object.ts';
import { LEADER_LEASE } from '../../shared/resources/names.ts';
import { DENIED, unlessDenied } from '../session.ts';
import { broken, note, type Step } from './step.ts';

/** Longer than a leader takes between renewals. */
const SECOND_LOOK_MS = 2_500;

const FIX =
  'see why its pods are not running: kubectl get pods -A -l app.kubernetes.io/name=harvester-vm-dhcp-controller';

/** Says nothing while a controller leads. `awaited` tells that the NIC is waiting for one. */
export async function checkLeader(
  client: KubeClient,
  { awaited }: { awaited: boolean },
): Promise<Step[]> {
  const name = `Lease ${keyOf(LEADER_LEASE)}`;
  const lease = await unlessDenied(client.get(LEASES, LEADER_LEASE));
  if (lease === DENIED) {
    return awaited ? [note('controller', `access denied to ${name}, so it is not checked`)] : [];
  }
  // With --no-leader-election there is no Lease, and that is no fault.
  if (lease ? await isHeld(client, lease) : !awaited) return [];
  const effect = awaited
    ? 'no address is allocated'
    : 'VMs keep their addresses and get no new ones';
  const message = `no controller is leading (nobody holds ${name}), so ${effect}`;
  return [broken('controller', 'NoLeader', message, FIX)];
}

async function isHeld(client: KubeClient, { spec }: Lease): Promise<boolean> {
  const expiry = Date.parse(spec?.renewTime ?? '') + (spec?.leaseDurationSeconds ?? 0) * 1_000;
  if (spec?.holderIdentity && expiry > Date.now()) return true;
  // This machine's clock may be ahead of the leader's, or a follower may be about to take over.
  await sleep(SECOND_LOOK_MS);
  const later = (await client.get(LEASES, LEADER_LEASE))?.spec;
  return Boolean(later?.holderIdentity) && later?.renewTime !== spec?.renewTime;
}
