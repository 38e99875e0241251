// Whether a pool may give out addresses, and if not, why.
import { formatSubnet, subnetsOverlap, type Subnet } from '../../shared/address.ts';
import { byAge, isDeleting, keyOf } from '../../shared/kube/object.ts';
import { readAddressing, type Addressing } from '../../shared/pool/addressing.ts';
import { readSettings } from '../../shared/pool/settings.ts';
import type { PoolFault } from '../../shared/resources/conditions.ts';
import { networkOf, type IPPool } from '../../shared/resources/ippool.ts';
import type { Finding } from '../conditions.ts';
import { memo } from '../memo.ts';

export interface Standing {
  /** Undefined while a fault blocks the pool. Its ledger then only loses what configs give back. */
  addressing: Addressing | undefined;
  inCharge: boolean;
  /** It takes new claims: not blocked, paused or being deleted. */
  open: boolean;
  fault: Finding<PoolFault> | undefined;
}

export interface Surroundings {
  poolFor(network: string): IPPool | undefined;
  networks: { get(key: string): unknown };
  serviceRanges: Subnet[];
}

const readSpec = memo(({ spec }: IPPool) => {
  const { value: addressing, problems } = readAddressing(spec?.ipv4Config);
  if (!addressing || !spec?.ipv4Config) return { addressing, problems };
  return { addressing, problems: readSettings(spec.ipv4Config, addressing.subnet).problems };
});

/** Of the pools that name one network, the one that serves it. A working pool is never displaced. */
export function poolInCharge(pools: IPPool[]): IPPool | undefined {
  const rank = (pool: IPPool) => {
    if (pool.status?.ipv4) return 0;
    return readSpec(pool).addressing && !isDeleting(pool) ? 1 : 2;
  };
  return pools.toSorted((a, b) => rank(a) - rank(b) || byAge(a, b))[0];
}

export function standingOf(pool: IPPool, surroundings: Surroundings): Standing {
  const network = networkOf(pool);
  const { addressing, problems } = readSpec(pool);
  const rival = keyOf((surroundings.poolFor(network) ?? pool).metadata);
  const inCharge = rival === keyOf(pool.metadata);
  const fault = (reason: PoolFault, text: string) => ({
    reason,
    message: `IPPool ${keyOf(pool.metadata)}: ${text}`,
  });
  const blocked = (reason: PoolFault, text: string): Standing => ({
    addressing: undefined,
    inCharge,
    open: false,
    fault: fault(reason, text),
  });

  const listed = problems.slice(0, 5).join('; ');
  if (!addressing) return blocked('InvalidSpec', listed);
  const services = surroundings.serviceRanges.find((each) =>
    subnetsOverlap(each, addressing.subnet),
  );
  if (services) {
    const [cidr, range] = [addressing.subnet, services].map(formatSubnet);
    return blocked('InvalidSpec', `cidr ${cidr} overlaps the cluster's service range ${range}`);
  }
  if (!inCharge) {
    return blocked('NetworkTaken', `networkName ${network} is already served by IPPool ${rival}`);
  }
  if (!surroundings.networks.get(network)) {
    return blocked('NetworkNotFound', `networkName ${network} is no NetworkAttachmentDefinition`);
  }
  return {
    addressing,
    inCharge,
    open: !pool.spec?.paused && !isDeleting(pool),
    fault: listed ? fault('InvalidOption', `${listed}; serving without it`) : undefined,
  };
}
