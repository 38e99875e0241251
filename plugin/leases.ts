import { formatIpv4, parseSubnet, type Mac } from '../shared/address.ts';
import { claimsOf, holderAmong, type Claim } from '../shared/ipam/claims.ts';
import { ledgerOf } from '../shared/ipam/ledger.ts';
import { keyOf } from '../shared/kube/object.ts';
import { CONFIGS } from '../shared/resources/config.ts';
import { networkOf, type IPPool } from '../shared/resources/ippool.ts';
import { selectPools } from './pools.ts';
import { listVisible, type Session } from './session.ts';
import { paint, printable, type Table } from './terminal.ts';

export interface LeaseSummary {
  /** The pool's. */
  namespace: string;
  pool: string;
  address: string | undefined;
  mac: string | undefined;
  /** As `NS/NAME`. */
  vm: string | undefined;
  state: 'Allocated' | 'Pending' | 'Stale' | 'Unclaimed';
}

export async function listLeases(session: Session, name?: string): Promise<LeaseSummary[]> {
  const pools = await selectPools(session, name);
  const namespaces = pools.map((pool) => pool.metadata.namespace);
  const { items, complete } = await listVisible(session.client, CONFIGS, namespaces);
  if (!complete) console.error('access denied to other namespaces, so their VMs are not named');
  const claims = items.flatMap((config) => claimsOf(config));
  const start = (pool: IPPool) => parseSubnet(pool.spec?.ipv4Config?.cidr ?? '')?.network ?? 0;
  return pools
    .toSorted((a, b) => start(a) - start(b))
    .flatMap((pool) => {
      const network = networkOf(pool);
      return leasesOf(
        pool,
        claims.filter((claim) => claim.network === network),
        complete,
      );
    });
}

/** The ledger in address order, then the NICs that wait for an address. */
function leasesOf(pool: IPPool, claims: Claim[], complete: boolean): LeaseSummary[] {
  const place = { namespace: pool.metadata.namespace ?? '', pool: pool.metadata.name };
  const byMac = new Map<Mac | undefined, Claim[]>();
  for (const claim of claims) byMac.set(claim.mac, [...(byMac.get(claim.mac) ?? []), claim]);

  const waiting = new Set(claims.filter((claim) => claim.wanted));
  const held = [...ledgerOf(pool).macAt]
    .sort(([a], [b]) => a - b)
    .map(([ip, mac]): LeaseSummary => {
      const rivals = byMac.get(mac) ?? [];
      const claim = holderAmong(rivals) ?? rivals[0];
      const lease = { ...place, address: formatIpv4(ip), mac, vm: claim && vmOf(claim) };
      if (!claim) return { ...lease, state: complete ? 'Unclaimed' : 'Allocated' };
      waiting.delete(claim);
      return { ...lease, state: claim.wanted ? 'Allocated' : 'Stale' };
    });
  const pending = [...waiting].map((claim): LeaseSummary => {
    return { ...place, address: undefined, mac: claim.mac, vm: vmOf(claim), state: 'Pending' };
  });
  return [...held, ...pending];
}

function vmOf({ config: { metadata, spec } }: Claim): string {
  return keyOf({ namespace: metadata.namespace, name: spec?.vmName ?? metadata.name });
}

export function leaseTable(leases: LeaseSummary[]): Table {
  return [
    ['ADDRESS', 'MAC', 'VM', 'STATE', 'POOL'],
    ...leases.map(({ address = '<none>', mac = '<none>', vm = '<unknown>', state, pool }) => [
      address,
      mac,
      printable(vm),
      paint(state === 'Allocated' ? 'green' : 'yellow', state),
      pool,
    ]),
  ];
}
