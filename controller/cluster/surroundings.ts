// What an allocation takes from outside the pool: its VLAN, the other pools there, and its agents.
import { parseIpv4, subnetsOverlap, type Ipv4 } from '../../shared/address.ts';
import { checked } from '../../shared/checks/pool.ts';
import { AddressPlan, type Bar } from '../../shared/ipam/address-plan.ts';
import { AddressSet } from '../../shared/ipam/address-set.ts';
import { IPV4 } from '../../shared/ipam/family.ts';
import { heldAddresses, ledgerOf } from '../../shared/ipam/ledger.ts';
import { byAge, keyOf } from '../../shared/kube/object.ts';
import { memo } from '../../shared/memo.ts';
import { isGoPod } from '../../shared/resources/agent-names.ts';
import { networkOf, type IPPool } from '../../shared/resources/ippool.ts';
import { gatewayOf } from '../../shared/resources/networks.ts';
import type { Cluster } from './cluster.ts';
import { stateOf, type PoolState } from './pool-state.ts';

export interface Surroundings {
  /** Less what belongs to others on the VLAN. Undefined while a fault blocks the pool. */
  plan: AddressPlan<Ipv4> | undefined;
  state: PoolState;
  /** Free addresses that another host answers for. */
  squatted: Ipv4[];
  /** What agents have lately ACKed, as `ackKey` writes it. */
  acks: string[];
  /** A Go agent is serving. */
  viaReserved: boolean;
  /** Differs whenever `plan` or `state` may. */
  fingerprint: unknown;
}

export const ackKey = (mac: string, address: string): string => `${mac} ${address}`;

export function surroundingsOf(pool: IPPool, cluster: Cluster): Surroundings {
  const state = stateOf(pool, cluster);
  const { plan, open, fault, networks, adopting } = state;
  const network = cluster.networks.get(networkOf(pool));
  const gateway = gatewayOf(network);
  const neighbours = cluster
    .poolsBeside(pool, network)
    .filter((other) => !adopting.includes(other) && sharesAddresses(pool, other));
  const bars = neighbours.map((other) => barOf(other, byAge(other, pool) < 0));
  if (gateway !== undefined)
    bars.push({ addresses: AddressSet.of(IPV4, [gateway]), why: "is the network's gateway" });

  const { replicas } = cluster.agentReports.of(pool);
  const reports = replicas.flatMap(
    ({ contact, report }) => (contact === 'answers' && report) || [],
  );
  return {
    plan: plan && bars.length > 0 ? new AddressPlan(plan, bars) : plan,
    state,
    squatted: reports
      .flatMap(({ vlan }) => vlan?.addressesInUse ?? [])
      .flatMap(({ address }) => parseIpv4(address) ?? []),
    // A stale agent may have ACKed an address that its guest has since left again.
    acks: reports
      .flatMap(({ vlan, current }) => (current && vlan?.acked) || [])
      .map(({ mac, address }) => ackKey(mac, address)),
    viaReserved: replicas.some(({ pod }) => isGoPod(pod)),
    fingerprint: {
      generation: pool.metadata.generation,
      fault,
      open,
      networks,
      gateway,
      neighbours: neighbours.map(({ metadata }) => metadata.resourceVersion),
      missing: cluster.crds.missing,
    },
  };
}

const takenBy = memo((pool: IPPool) => {
  const { server, router, reserved = [] } = checked(pool).plan ?? {};
  const own = [server, router].filter((address) => address !== undefined);
  return AddressSet.of(IPV4, [...own, ...reserved, ...heldAddresses(ledgerOf(pool))]);
});

/** Only the older of two pools gives out addresses that both have, and none that the other holds or reserves. */
function barOf(other: IPPool, isOlder: boolean): Bar<Ipv4> {
  const range = isOlder ? checked(other).plan?.assignable.ranges : undefined;
  return {
    addresses: new AddressSet(IPV4, [...takenBy(other).ranges, ...(range ?? [])]),
    why: `belongs to IPPool ${keyOf(other.metadata)} on the same VLAN, and so is not given out`,
  };
}

function sharesAddresses(a: IPPool, b: IPPool): boolean {
  const [one, other] = [checked(a).server?.subnet, checked(b).server?.subnet];
  return !one || !other || subnetsOverlap(one, other);
}
