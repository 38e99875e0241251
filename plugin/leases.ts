import { formatIpv4, parseSubnet } from '../shared/address.ts';
import { acksSchema, type Acks } from '../shared/agent-report.ts';
import { checked } from '../shared/checks/pool.ts';
import { claimsOf, type Claim } from '../shared/ipam/claims.ts';
import { heldAddresses, ledgerOf } from '../shared/ipam/ledger.ts';
import type { KubeClient } from '../shared/kube/client.ts';
import { keyOf, refOf, timestamp } from '../shared/kube/object.ts';
import { appendTo } from '../shared/multimap.ts';
import { CONFIGS } from '../shared/resources/config.ts';
import { IPPOOLS, networksOf, type IPPool } from '../shared/resources/ippool.ts';
import { askAll, latestByMac, readFleet } from './agents.ts';
import { selectPools } from './pools.ts';
import { DENIED, listVisible, unlessDenied, type Session } from './session.ts';
import { age, paint, printable, type Table } from './terminal.ts';

export interface LeaseSummary {
  /** The pool's. */
  namespace: string;
  pool: string;
  address: string | undefined;
  mac: string | undefined;
  /** As `NS/NAME`. */
  vm: string | undefined;
  /** The VM's, where there is no MAC to tell. */
  interface?: string;
  /** The host name of a reservation by MAC. */
  name?: string;
  state: 'Allocated' | 'Reserved' | 'Pending' | 'Held' | 'Stale' | 'Unclaimed';
  /** When an agent last gave it the address and the pool's options, if any that runs now has. */
  lastAck?: string;
  /** When the lease of that ACK ends. */
  expires?: string;
}

/** The named pool's; or those of the namespace's pools, and of its VMs in other namespaces' pools. */
export async function listLeases(session: Session, name?: string): Promise<LeaseSummary[]> {
  const { client } = session;
  const namespace = name ? undefined : session.namespace;
  const pools = await selectPools(session, name);
  const homes = [
    ...pools.map((pool) => pool.metadata.namespace),
    ...(namespace ? [namespace] : []),
  ];
  const { items, complete } = await listVisible(client, CONFIGS, homes);
  if (!complete && pools.length > 0) {
    console.error('access denied to other namespaces, so their VMs are not named');
  }
  const claims = items.flatMap((config) => claimsOf(config));
  const start = (pool: IPPool) => parseSubnet(pool.spec?.ipv4Config?.cidr ?? '')?.network ?? 0;
  const own = pools
    .toSorted((a, b) => start(a) - start(b))
    .map((pool) => {
      const served = claims.filter((claim) => isServedBy(pool, claim));
      return { pool, leases: leasesOf(pool, served, complete) };
    });
  const elsewhere = claims.filter(
    ({ config, entry }) =>
      config.metadata.namespace === namespace &&
      refOf(entry?.pool?.name ?? '').namespace !== namespace,
  );
  const lists = [...own, ...(await leasesByConfigs(client, elsewhere))];

  const fleet = await readFleet(
    client,
    lists.flatMap(({ pool }) => pool ?? []),
  );
  const heard = lists.map(async ({ pool, leases }) =>
    pool
      ? withAcks(leases, (await askAll(client, fleet, pool, 'acks', acksSchema)).answers)
      : leases,
  );
  return (await Promise.all(heard)).flat();
}

/** Two pools may name one network, and the config then tells which of them serves it. */
function isServedBy(pool: IPPool, { network, entry }: Claim): boolean {
  const told = entry?.pool?.name;
  return told ? told === keyOf(pool.metadata) : networksOf(pool).includes(network);
}

/** For each pool that these claims name. The pool itself is left out if the user may not read it. */
function leasesByConfigs(client: KubeClient, claims: Claim[]) {
  const byPool = new Map<string, Claim[]>();
  for (const claim of claims.toSorted((a, b) => (a.shown ?? 2 ** 32) - (b.shown ?? 2 ** 32))) {
    if (claim.entry?.pool) appendTo(byPool, claim.entry.pool.name, claim);
  }
  const lists = [...byPool].map(async ([key, own]) => {
    const { namespace = '', name } = refOf(key);
    const pool = await unlessDenied(client.get(IPPOOLS, { namespace, name }));
    const leases = own.flatMap(({ shown, shownMac, mac, vm, wanted, entry, ...claim }) => {
      const lease = { namespace, pool: name, vm };
      const former = (entry?.formerIPAddresses ?? []).map((address): LeaseSummary => ({
        ...lease,
        address,
        mac: undefined,
        state: 'Held',
      }));
      if (shown === undefined && !wanted) return former;
      const state = shown === undefined ? 'Pending' : wanted ? 'Allocated' : 'Stale';
      const address = shown === undefined ? undefined : formatIpv4(shown);
      const nic = nicOf(shownMac ?? mac, claim);
      return [{ ...lease, address, ...nic, state } satisfies LeaseSummary, ...former];
    });
    return { pool: pool === DENIED ? undefined : pool, leases };
  });
  return Promise.all(lists);
}

function nicOf(mac: string | undefined, holder: { interface?: string } | undefined) {
  return { mac, interface: mac ? undefined : holder?.interface };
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

/** The ledger and the reservations in address order, then those who wait for an address. */
function leasesOf(pool: IPPool, claims: Claim[], complete: boolean): LeaseSummary[] {
  const place = { namespace: pool.metadata.namespace ?? '', pool: pool.metadata.name };
  const ledger = ledgerOf(pool);
  const byAddress = new Map(claims.map((claim) => [claim.shown, claim]));
  // For a moment the ledger has an address that its config does not show yet.
  const waiting = new Set(claims.filter(({ wanted, shown }) => wanted && shown === undefined));
  const waitingByMac = new Map([...waiting].map((claim) => [claim.mac, claim]));

  const { byAddress: reservations } = checked(pool).reservations;
  const inLedger = heldAddresses(ledger);
  const held = [...new Set([...inLedger, ...reservations.keys()])]
    .sort((a, b) => a - b)
    .map((ip): LeaseSummary => {
      const reservation = reservations.get(ip);
      const [mac, hold] = [ledger.macAt.get(ip), ledger.holds.get(ip)];
      // A clone waits under the MAC of a VM that this user may not be able to see.
      const claim = byAddress.get(ip) ?? (mac && complete ? waitingByMac.get(mac) : undefined);
      const address = formatIpv4(ip);
      const isDevice = !claim && !hold && mac === reservation?.mac;
      if (reservation && (isDevice || !inLedger.has(ip))) {
        const { vm, name } = reservation;
        return {
          ...place,
          address,
          ...nicOf(reservation.mac, reservation),
          vm,
          name,
          state: 'Reserved',
        };
      }
      const lease = { ...place, address, ...nicOf(mac, claim ?? hold), vm: claim?.vm ?? hold?.vm };
      if (hold?.former) return { ...lease, state: 'Held' };
      if (!claim && complete) return { ...lease, state: hold?.instance ? 'Stale' : 'Unclaimed' };
      if (claim) waiting.delete(claim);
      return { ...lease, state: claim?.wanted === false ? 'Stale' : 'Allocated' };
    });
  const unserved = [...reservations.values()].filter(
    ({ address, mac }) =>
      mac && inLedger.has(address) && !ledger.addressOf.has(mac) && !waitingByMac.has(mac),
  );
  const pending = [...waiting, ...unserved].map((each): LeaseSummary => {
    const name = 'name' in each ? each.name : undefined;
    return { ...place, address: undefined, mac: each.mac, vm: each.vm, name, state: 'Pending' };
  });
  return [...held, ...pending];
}

/** A pool that is not in the namespace `home` is named with its own. */
export function leaseTable(leases: LeaseSummary[], home: string | undefined): Table {
  const rowOf = (lease: LeaseSummary) => {
    const { address = '<none>', mac = '<none>', vm, name, state, namespace, pool } = lease;
    const isDevice = name !== undefined || state === 'Reserved';
    return [
      address,
      mac,
      printable(vm ?? (isDevice ? `<${name ?? 'none'}>` : '<unknown>')),
      paint(state === 'Allocated' || state === 'Reserved' ? 'green' : 'yellow', state),
      printable(home && home !== namespace ? `${namespace}/${pool}` : pool),
      lease.lastAck ? `${age(lease.lastAck)} ago` : '<unknown>',
      lease.expires ?? '<unknown>',
    ];
  };
  return [['ADDRESS', 'MAC', 'VM', 'STATE', 'POOL', 'LAST ACK', 'EXPIRES'], ...leases.map(rowOf)];
}
