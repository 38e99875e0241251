import { formatIpv4, parseSubnet } from '../shared/address.ts';
import { acksSchema, type Acks } from '../shared/agent-report.ts';
import { claimsOf, type Claim } from '../shared/ipam/claims.ts';
import { heldAddresses, ledgerOf } from '../shared/ipam/ledger.ts';
import { timestamp } from '../shared/kube/object.ts';
import { CONFIGS } from '../shared/resources/config.ts';
import { networkOf, type IPPool } from '../shared/resources/ippool.ts';
import { askAll, latestByMac, readFleet } from './agents.ts';
import { selectPools } from './pools.ts';
import { listVisible, type Session } from './session.ts';
import { age, paint, printable, type Table } from './terminal.ts';

export interface LeaseSummary {
  /** The pool's. */
  namespace: string;
  pool: string;
  address: string | undefined;
  mac: string | undefined;
  /** As `NS/NAME`. */
  vm: string | undefined;
  state: 'Allocated' | 'Pending' | 'Held' | 'Stale' | 'Unclaimed';
  /** When an agent last gave it the address and the pool's options, if any that runs now has. */
  lastAck?: string;
  /** When the lease of that ACK ends. */
  expires?: string;
}

export async function listLeases(session: Session, name?: string): Promise<LeaseSummary[]> {
  const pools = await selectPools(session, name);
  const namespaces = pools.map((pool) => pool.metadata.namespace);
  const { items, complete } = await listVisible(session.client, CONFIGS, namespaces);
  if (!complete) console.error('access denied to other namespaces, so their VMs are not named');
  const claims = items.flatMap((config) => claimsOf(config));
  const start = (pool: IPPool) => parseSubnet(pool.spec?.ipv4Config?.cidr ?? '')?.network ?? 0;
  const fleet = await readFleet(session.client, pools);
  const lists = pools
    .toSorted((a, b) => start(a) - start(b))
    .map(async (pool) => {
      const own = claims.filter((claim) => claim.network === networkOf(pool));
      const { answers } = await askAll(session.client, fleet, pool, 'acks', acksSchema);
      return withAcks(leasesOf(pool, own, complete), answers);
    });
  return (await Promise.all(lists)).flat();
}

/** Only the owner hears a renewal, so the latest ACK of any replica counts. */
function withAcks(leases: LeaseSummary[], answers: Acks[]): LeaseSummary[] {
  const latest = latestByMac(answers.flatMap(({ acks }) => acks));
  return leases.map((lease) => {
    const ack = latest.get(lease.mac ?? '');
    if (!ack || ack.address !== lease.address) return lease;
    const time = Date.parse(ack.time);
    return {
      ...lease,
      lastAck: timestamp(time),
      expires: timestamp(time + ack.leaseSeconds * 1_000),
    };
  });
}

/** The ledger in address order, then the NICs that wait for an address. */
function leasesOf(pool: IPPool, claims: Claim[], complete: boolean): LeaseSummary[] {
  const place = { namespace: pool.metadata.namespace ?? '', pool: pool.metadata.name };
  const ledger = ledgerOf(pool);
  const byAddress = new Map(claims.map((claim) => [claim.shown, claim]));
  // For a moment the ledger has an address that its config does not show yet.
  const waiting = new Set(claims.filter(({ wanted, shown }) => wanted && shown === undefined));
  const waitingByMac = new Map([...waiting].map((claim) => [claim.mac, claim]));

  const held = [...heldAddresses(ledger)]
    .sort((a, b) => a - b)
    .map((ip): LeaseSummary => {
      const [mac, hold] = [ledger.macAt.get(ip), ledger.holds.get(ip)];
      // A clone waits under the MAC of a VM that this user may not be able to see.
      const claim = byAddress.get(ip) ?? (mac && complete ? waitingByMac.get(mac) : undefined);
      const lease = { ...place, address: formatIpv4(ip), mac, vm: claim?.vm ?? hold?.vm };
      if (hold?.former) return { ...lease, state: 'Held' };
      if (!claim && complete) return { ...lease, state: hold?.instance ? 'Stale' : 'Unclaimed' };
      if (claim) waiting.delete(claim);
      return { ...lease, state: claim?.wanted === false ? 'Stale' : 'Allocated' };
    });
  const pending = [...waiting].map(({ mac, vm }): LeaseSummary => {
    return { ...place, address: undefined, mac, vm, state: 'Pending' };
  });
  return [...held, ...pending];
}

export function leaseTable(leases: LeaseSummary[]): Table {
  return [
    ['ADDRESS', 'MAC', 'VM', 'STATE', 'POOL', 'LAST ACK', 'EXPIRES'],
    ...leases.map(
      ({ address = '<none>', mac = '<none>', vm = '<unknown>', state, pool, lastAck, expires }) => [
        address,
        mac,
        printable(vm),
        paint(state === 'Allocated' ? 'green' : 'yellow', state),
        pool,
        lastAck ? `${age(lastAck)} ago` : '<unknown>',
        expires ?? '<unknown>',
      ],
    ),
  ];
}
