// What one entry of a config is to show, by its network's published allocation.
import { formatIpv4, parseIpv4, type Ipv4, type Mac } from '../../../shared/address.ts';
import { checked } from '../../../shared/checks/pool.ts';
import { asksTheSame, type Claim } from '../../../shared/ipam/claims.ts';
import { instanceOf } from '../../../shared/ipam/outcome.ts';
import type { Finding } from '../../../shared/resources/conditions.ts';
import type { ConfigEntryStatus, PoolSummary } from '../../../shared/resources/config.ts';
import type { InstanceRecord } from '../../../shared/resources/instances.ts';
import { networkOf, type IPPool } from '../../../shared/resources/ippool.ts';
import type { Context } from '../../cluster/context.ts';
import type { Published } from '../../cluster/published.ts';
import { explain, fault, nameOf, pending, whyClosed, type Fault } from './faults.ts';
import { summaryFor } from './pool-summary.ts';

export interface EntryPlan {
  claim: Claim;
  /** The address that the ledger has for it. */
  address?: Ipv4 | undefined;
  /** Another config still shows that address, and its status goes first. */
  hidden?: boolean;
  mac?: Mac | undefined;
  instance?: InstanceRecord | undefined;
  former?: Ipv4[] | undefined;
  /** A claim can have both: it keeps its address while its pin cannot be had. */
  fault?: Fault | undefined;
  reserved?: Ipv4 | undefined;
  /** Why it keeps another address than `reserved`. That is no fault of the claim's. */
  unmoved?: Finding | undefined;
  /** It no longer asks for its address, and its pool has yet to take that back. */
  releasing?: boolean;
  published?: Published;
  summary?: PoolSummary | undefined;
}

/** Undefined while the allocation has yet to take this version of the claim in. */
export function planEntry(claim: Claim, context: Context): EntryPlan | undefined {
  const { cluster, allocations } = context;
  const { network, wanted } = claim;
  const ifWanted = (cause: Fault | undefined) => (wanted ? cause : undefined);
  const pool = cluster.poolFor(network);
  if (!pool) return { claim, fault: ifWanted(fault('NoPool', `network ${network} has no IPPool`)) };

  const published = allocations.published.get(networkOf(pool));
  if (!published || published.pool.metadata.uid !== pool.metadata.uid) return undefined;
  const outcome = published.outcomes.get(claim.id);
  if (!outcome || !asksTheSame(outcome.claim, claim)) {
    const { failure } = published;
    return failure
      ? { ...unchanged(claim), fault: ifWanted(pending(pool, failure)), releasing: !wanted }
      : undefined;
  }

  const { address, holding, reserved, former, refusal, passedOn } = outcome;
  const refused = refusal && explain(refusal, outcome, published);
  const summary = summaryFor(claim, published.pool, context);
  if (address === undefined) return { claim, reserved, fault: refused, published, summary };
  const awaitsMove = refused && reserved !== undefined && refusal.reason !== 'DuplicateMac';
  const reason = refusal?.reason === 'GuestRuns' ? 'MovesAtNextStart' : 'ReservationWaiting';

  const showing =
    address === claim.shown
      ? []
      : cluster.entriesShowing(published.state.networks, formatIpv4(address));
  const hidden = showing.some((entry) => entry !== claim.entry);
  // A blocked pool cannot rebuild a lost ledger yet. It will do so from what configs go on showing.
  const stored = published.pool.status?.ipv4 !== undefined;
  const unserved = stored ? whyUnserved(address, pool) : whyClosed(published);
  return {
    claim,
    address,
    hidden,
    mac: holding?.mac,
    instance: instanceOf(outcome),
    former,
    reserved,
    unmoved:
      awaitsMove && refusal.reason !== 'Pending' ? { reason, message: refused.message } : undefined,
    fault: ifWanted(hidden ? pending(pool) : ((awaitsMove ? undefined : refused) ?? unserved)),
    releasing: !wanted && !(passedOn && stored),
    published,
    summary,
  };
}

function whyUnserved(address: Ipv4, pool: IPPool): Fault | undefined {
  if (address !== checked(pool).server?.serverIP) return undefined;
  return fault('PoolInvalid', `${nameOf(pool)} has this NIC's address as its serverIP`);
}

function unchanged(claim: Claim): EntryPlan {
  const { shown, shownMac, entry } = claim;
  const former = entry?.formerIPAddresses?.flatMap((ip) => parseIpv4(ip) ?? []);
  const reserved = parseIpv4(entry?.reservedIPAddress ?? '');
  return {
    claim,
    address: shown,
    mac: shownMac,
    instance: entry?.instance,
    reserved,
    former,
    summary: entry?.pool,
  };
}

/** Fields that this version does not know stay as they are. */
export function entryStatus(
  listed: ConfigEntryStatus,
  plan: Partial<EntryPlan>,
): ConfigEntryStatus {
  const { claim, address, hidden, mac, instance, reserved, former, fault: cause } = plan;
  const shows = address !== undefined && !hidden;
  // The Go controller finds a paused entry's address here on resume, so a rollback needs it.
  const kept =
    claim?.config.spec?.paused && claim.entry?.allocatedIPAddress
      ? addressToRemember({ ...plan, claim })
      : undefined;
  const shown = shows ? address : hidden ? undefined : kept;
  const asListed = !shows || !claim?.interface || mac === claim.mac;
  return {
    ...claim?.entry,
    networkName: listed.networkName,
    interface: listed.interface,
    macAddress: asListed ? listed.macAddress : mac,
    allocatedIPAddress: shown === undefined ? undefined : formatIpv4(shown),
    reservedIPAddress: reserved === undefined ? undefined : formatIpv4(reserved),
    formerIPAddresses: former?.length ? former.map(formatIpv4).sort() : undefined,
    instance,
    state: shows ? (claim?.wanted ? 'Allocated' : 'Stale') : 'Pending',
    reason: cause?.reason,
    message: cause?.message,
    pool: plan.summary,
  };
}

/** The address that it has, or else the last that it had, until another NIC gets that. */
export function addressToRemember({ claim, address, published }: EntryPlan): Ipv4 | undefined {
  const last = claim.shown ?? claim.remembered;
  return address ?? (last !== undefined && published?.holdings.has(last) ? undefined : last);
}
