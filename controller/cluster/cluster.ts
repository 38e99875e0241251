// Everything that the controller watches, and the look-ups that reconcilers make in it.
import type { Ipv4, Mac, Subnet } from '../../shared/address.ts';
import { poolInCharge } from '../../shared/checks/pool-in-cluster.ts';
import { claimsOf, type Claim } from '../../shared/ipam/claims.ts';
import { NAMESPACES } from '../../shared/kube/kinds.ts';
import { isDeleting, keyOf } from '../../shared/kube/object.ts';
import { WatchCache } from '../../shared/kube/watch-cache.ts';
import { CONFIGS } from '../../shared/resources/config.ts';
import { NETWORKS, VIRTUAL_MACHINES } from '../../shared/resources/foreign.ts';
import { IPPOOLS, networkOf, type IPPool } from '../../shared/resources/ippool.ts';
import { readNics, trimVm } from '../../shared/resources/nics.ts';
import { watchAgents, type AgentCacheOptions } from './agent-caches.ts';

export type Cluster = ReturnType<typeof watchCluster>;

export function watchCluster(options: AgentCacheOptions) {
  const { client, log } = options;
  const caches = {
    pools: new WatchCache(client, IPPOOLS, { log }),
    configs: new WatchCache(client, CONFIGS, { log }),
    networks: new WatchCache(client, NETWORKS, { log, optional: true }),
    vms: new WatchCache(client, VIRTUAL_MACHINES, { log, optional: true, trim: trimVm }),
    namespaces: new WatchCache(client, NAMESPACES, { log }),
  };
  const { pools, configs, vms } = caches;
  const agents = watchAgents(options, pools);

  const poolsOn = pools.index((pool) => [networkOf(pool)]);
  const configsOn = configs.index((config) => claimsOf(config).map((claim) => claim.network));
  const configsByMac = configs.index((config) => claimsOf(config).map((claim) => claim.mac));
  const configsByShown = configs.index((config) =>
    claimsOf(config).flatMap(({ shown }) => (shown === undefined ? [] : String(shown))),
  );
  const vmsByNic = vms.index((vm) =>
    readNics(vm).flatMap(({ network, mac, optedOut }) =>
      mac && !optedOut ? `${network} ${mac}` : [],
    ),
  );
  const claimsIn = (found: ReturnType<typeof configsOn>, network: string) =>
    found.flatMap((config) => claimsOf(config).filter((claim) => claim.network === network));

  const serviceRanges: Subnet[] = [];

  return {
    ...caches,
    ...agents,
    caches: [...Object.values(caches), ...agents.caches],
    /** Read at the start of each term. */
    serviceRanges,
    poolsOn,
    poolFor: (network: string): IPPool | undefined => poolInCharge(poolsOn(network)),
    claimsOn: (network: string): Claim[] => claimsIn(configsOn(network), network),
    claimsFor: (network: string, mac: Mac): Claim[] =>
      claimsIn(configsByMac(mac), network).filter((claim) => claim.mac === mac),
    claimsShowing: (network: string, ip: Ipv4): Claim[] =>
      claimsIn(configsByShown(String(ip)), network).filter((claim) => claim.shown === ip),
    /** Whether a VM with this NIC is about to be given a config, as when its last was deleted. */
    awaitsConfig: (network: string, mac: Mac): boolean =>
      vmsByNic(`${network} ${mac}`).some((vm) => {
        const config = configs.get(keyOf(vm.metadata));
        return !isDeleting(vm) && (!config || isDeleting(config));
      }),
  };
}
