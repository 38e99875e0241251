// Runs the allocator so that a cache which lags never takes an address from a running guest.
import { formatIpv4, type Ipv4 } from '../../shared/address.ts';
import { allocatePool, type Allocation } from '../../shared/ipam/allocation.ts';
import type { Claim } from '../../shared/ipam/claims.ts';
import { IPV4 } from '../../shared/ipam/family.ts';
import type { LastUse } from '../../shared/ipam/last-use.ts';
import { cutLedger } from '../../shared/ipam/ledger-writer.ts';
import { ledgerOf } from '../../shared/ipam/ledger.ts';
import type { AwaitedStops } from '../../shared/ipam/reserved-moves.ts';
import { capacityOf } from '../../shared/ipam/room.ts';
import type { Settlement } from '../../shared/ipam/settlement.ts';
import { keyOf } from '../../shared/kube/object.ts';
import { isGenerated } from '../../shared/resources/config.ts';
import type { IPPool } from '../../shared/resources/ippool.ts';
import { earliest } from '../runtime/reconciler.ts';
import type { TermTools } from './cluster.ts';
import { readMachines } from './read-machines.ts';
import { ackKey, type Surroundings } from './surroundings.ts';

/** What one allocation learns about guests and the next one needs. */
export interface KnownGuests {
  lastUse: LastUse;
  awaitedStops: AwaitedStops;
  /** The VMs that entries are kept for although no config claims them. */
  unclaimedVms: Set<string>;
}

interface Request {
  pool: IPPool;
  surroundings: Surroundings;
  skipped: Set<Ipv4>;
  settlement: Settlement<Ipv4>;
  /** Brought up to date in place, so that a change to such a VM is noticed while it is being read. */
  guests: KnownGuests;
  /** Whether a claim or a machine on the network has changed since the request was made. */
  isOutdated: () => boolean;
}

export interface PartAllocation extends Allocation<Ipv4> {
  /** The pool as far as it was looked at: without its settled entries. */
  part: IPPool;
}

const RETRY_READ_MS = 1_000;

/** Runs as if the caches were right, reads the VMs that this takes addresses from, and runs again if need be. */
export async function allocateWithCare(
  tools: TermTools,
  request: Request,
): Promise<PartAllocation> {
  const first = allocateOnce(tools, request, () => true);
  let last = first;
  if (first.doubted.size > 0) {
    const { read, failure } = await readMachines(tools, first.doubted);
    if (failure) {
      const fields = { ippool: keyOf(request.pool.metadata), error: failure };
      tools.log.warn(fields, 'cannot read an instance, so its addresses stay');
    }
    if (read.size < first.doubted.size || request.isOutdated())
      last = allocateOnce(tools, request, (vm) => read.has(vm));
    if ([...last.doubted].some((vm) => !read.has(vm))) {
      const { allocation } = last;
      allocation.recheckInMs = earliest([allocation.recheckInMs, failure ? RETRY_READ_MS : 0]);
    }
  }
  request.guests.lastUse = last.allocation.lastUse;
  request.guests.awaitedStops = last.allocation.awaitedStops;
  return last.allocation;
}

/** `doubted` are the VMs that it took an address from, or would have if it were sure of them. */
function allocateOnce(
  { cluster, elapsed }: TermTools,
  { pool, surroundings, skipped, settlement, guests }: Request,
  isSure: (vm: string) => boolean,
): { allocation: PartAllocation; doubted: Set<string> } {
  const { plan, state, acks, viaReserved } = surroundings;
  const { networks } = state;
  const doubted = new Set<string>();
  const isNoVm = ({ vm, config }: Claim) =>
    cluster.vms.synced &&
    !isGenerated(config) &&
    !cluster.vms.get(vm) &&
    !cluster.instances.get(vm);
  const mayTakeFrom = (vm: string | undefined, claim?: Claim) => {
    // Older CRDs cannot store a hold, so no address that a VM had is safe to free.
    if (cluster.crds.missing.length > 0 && !(claim && isNoVm(claim))) return false;
    if (vm === undefined) return cluster.instances.synced;
    if (claim && cluster.instances.synced && isNoVm(claim)) return true;
    doubted.add(vm);
    return isSure(vm);
  };
  const machines = cluster.machinesOn(networks);
  const openClaims = settlement.openClaims(
    (vm) => cluster.claimsOfVm(vm).filter(({ network }) => networks.includes(network)),
    machines,
  );
  const part = openClaims && plan ? cutLedger(pool, settlement.openAddresses, plan) : pool;
  const allocation = allocatePool({
    family: IPV4,
    ledger: ledgerOf(part),
    claims: openClaims ?? cluster.claimsOnAll(networks),
    settled: settlement,
    machines: {
      ...machines,
      mayTakeFrom,
      hasAcked: (mac, ip) => acks.includes(ackKey(mac, formatIpv4(ip))),
    },
    capacity: settlement.leftOf(capacityOf(pool)),
    sendsHostnames: pool.spec?.ipv4Config?.sendHostname ?? false,
    tenancy: pool.spec ?? {},
    lastUse: new Map([...settlement.openUses, ...guests.lastUse]),
    awaitedStops: guests.awaitedStops,
    elapsed: elapsed(),
    networks,
    plan,
    open: state.open,
    skipped,
    viaReserved,
  });
  guests.unclaimedVms = unclaimedVmsOf(allocation);
  return { allocation: { ...allocation, part }, doubted };
}

function unclaimedVmsOf({ holdings, lastUse }: Allocation<Ipv4>): Set<string> {
  const vms = new Set<string>();
  for (const { claim, guest, hold, mac } of holdings.values()) {
    if (claim && !hold?.former) continue;
    for (const vm of [guest?.vm, hold?.vm, lastUse.get(mac ?? '')])
      if (typeof vm === 'string') vms.add(vm);
  }
  return vms;
}
