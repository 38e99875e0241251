// What a pool's network, and the other pools on its VLAN, say about it.
import { formatIpv4, formatSubnet, subnetsOverlap, type Subnet } from '../address.ts';
import { keyOf } from '../kube/object.ts';
import type { Network } from '../resources/foreign.ts';
import { networkOf, type IPPool } from '../resources/ippool.ts';
import { cniOf, vlanOf } from '../resources/networks.ts';
import { quote, someOf } from '../text.ts';
import { checked } from './pool.ts';
import { FieldCheck, type Problem } from './problem.ts';

/** Overlay networks have a DHCP server of their own, and drop the answers of any other. */
const OVERLAYS = new Set<string | undefined>(['kube-ovn', 'ovn-k8s-cni-overlay']);

/** Why no guest would get this pool's address, or keep it. These stop nothing, so they are warnings. */
export function checkSuitability(
  pool: IPPool,
  network: Network,
  podRanges: Subnet[],
): Problem<'UnsuitableNetwork'>[] {
  const problems: Problem<'UnsuitableNetwork'>[] = [];
  const spec = new FieldCheck(problems, 'UnsuitableNetwork', []);
  const { type, ipam, trunk } = cniOf(network);
  const unsuitable = (why: string) => spec.at('networkName').warn(`${networkOf(pool)} ${why}`);
  if (OVERLAYS.has(type))
    unsuitable(`is an overlay (${type}), which gives out its own addresses; use a VLAN network`);
  if (ipam)
    unsuitable(
      `has its own IPAM (${quote(ipam)}), whose address KubeVirt gives the guest first; remove its ipam`,
    );
  if (trunk)
    unsuitable(
      'is a VLAN trunk, on which agents hear no tagged request; use one network for each VLAN',
    );

  const subnet = checked(pool).server?.subnet;
  const overlapped = podRanges.filter((range) => subnet && subnetsOverlap(range, subnet));
  if (overlapped.length > 0) {
    const [cidr, ranges] = [pool.spec?.ipv4Config?.cidr, someOf(overlapped.map(formatSubnet))];
    spec
      .at('ipv4Config', 'cidr')
      .warn(
        `${cidr} overlaps the nodes' pod ranges (${ranges}), so a guest may be given an agent's own address; use another subnet`,
      );
  }
  return problems;
}

/** `neighbours` serve other networks of the same VLAN. */
export function checkSharing(
  pool: IPPool,
  network: Network,
  neighbours: IPPool[],
): Problem<'VlanShared'>[] {
  const problems: Problem<'VlanShared'>[] = [];
  const check = new FieldCheck(problems, 'VlanShared', ['ipv4Config']);
  const own = checked(pool).plan;
  for (const other of neighbours) {
    const theirs = checked(other).plan;
    if (!own || !theirs) continue;
    const where = `IPPool ${keyOf(other.metadata)}, whose network ${networkOf(other)} is also ${vlanOf(network)}`;
    const both = own.assignable.intersection(theirs.assignable).ranges;
    const [first, last] = [both[0]?.first, both.at(-1)?.last];
    if (first !== undefined && last !== undefined) {
      check
        .at('pool')
        .refuse(
          `shares ${formatIpv4(first)} to ${formatIpv4(last)} with ${where}; give each a range of its own`,
        );
    } else if (own.assignable.has(theirs.server)) {
      check
        .at('pool')
        .refuse(`has ${formatIpv4(theirs.server)}, the serverIP of ${where}; exclude it`);
    }
    if (own.server === theirs.server || theirs.assignable.has(own.server)) {
      check
        .at('serverIP')
        .refuse(`${formatIpv4(own.server)} is in use by ${where}; choose another`);
    }
  }
  return problems;
}
