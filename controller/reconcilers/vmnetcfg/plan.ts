// A config's next status and annotations.
import { formatIpv4 } from '../../../shared/address.ts';
import { checkConfig } from '../../../shared/checks/config.ts';
import { checked } from '../../../shared/checks/pool.ts';
import { describeProblem } from '../../../shared/checks/problem.ts';
import { claimsOf } from '../../../shared/ipam/claims.ts';
import { PAUSED, type Finding } from '../../../shared/resources/conditions.ts';
import {
  CONFIGS,
  isGenerated,
  type Config,
  type ConfigStatus,
} from '../../../shared/resources/config.ts';
import { someOf } from '../../../shared/text.ts';
import type { Context } from '../../cluster/context.ts';
import { unless, withConditions, type Assessment } from '../../runtime/conditions.ts';
import type { Edit } from '../../runtime/writes.ts';
import { entryStatus, planEntry, type EntryPlan } from './entry.ts';
import { fault, nameOf, type Fault } from './faults.ts';
import type { Wait } from './patience.ts';
import { addressChanges, planAnnotations } from './records.ts';

export interface ConfigPlan {
  status: ConfigStatus;
  annotations: Edit['annotations'];
  faults: Fault[];
  /** To be announced once the annotations are written. */
  changes: Finding[];
  /** A ledger still has an address that the config has given up. */
  releasing: boolean;
  wait: Wait | undefined;
}

/** Undefined while a pool is about to allocate. Writing Pending first would be wasted. */
export function planConfig(config: Config, context: Context): ConfigPlan | undefined {
  const planned = claimsOf(config).map((claim) => planEntry(claim, context));
  if (!planned.every((entry) => entry !== undefined)) return undefined;
  const listed = planned.filter(({ claim }) => claim.position !== undefined);
  const dropped = planned.filter(
    ({ claim, address }) => claim.position === undefined && address !== undefined,
  );

  const asked = (config.spec?.networkConfigs ?? []).map((entry, position) => ({
    entry,
    plan: listed.find(({ claim }) => claim.position === position) ?? {
      fault: whyUnusable(config, position),
    },
  }));
  const entries = [
    ...asked.map(({ entry, plan }) => entryStatus(entry, plan)),
    ...dropped.map((plan) => entryStatus(plan.claim.entry ?? {}, plan)),
  ];
  const faults = asked.flatMap(({ plan }) => plan.fault ?? []);

  const paused = config.spec?.paused ?? false;
  const served = entries.filter(({ state }) => state === 'Allocated');
  const assessments = {
    Allocated: paused
      ? unless(PAUSED)
      : whetherAllocated(faults, served.length > 0 && isGenerated(config)),
    Disabled: { holds: paused },
    InSynced: unless(planned.map(whyOutOfStep).find(Boolean)),
  };
  const { crds } = context.cluster;
  const status = {
    ...config.status,
    networkConfigs: entries,
    addresses: served.map((entry) => entry.allocatedIPAddress).join(',') || undefined,
    conditions: withConditions(config.status?.conditions, assessments, context.now()),
    observedGeneration: config.metadata.generation,
  };
  return {
    status: crds.storable(CONFIGS, status),
    annotations: planAnnotations(config, listed, crds.lacks(CONFIGS, 'status.observedGeneration')),
    faults,
    changes: addressChanges(config, listed),
    releasing: planned.some(({ releasing }) => releasing),
    wait: planned.map(waitOf).find(Boolean),
  };
}

/** For an entry that is on its way from one address to another. */
function waitOf({ claim, hidden, fault: cause, published }: EntryPlan): Wait | undefined {
  if (!published || claim.shown === undefined) return undefined;
  if (!hidden && cause?.reason !== 'PinTaken') return undefined;
  return { on: hidden ? 'config' : 'holder', among: published.moving };
}

/** For an entry that makes no claim. */
function whyUnusable(config: Config, position: number): Fault | undefined {
  const problem = checkConfig(config).find(({ field }) => field[1] === position);
  return (
    problem && fault(problem.code, describeProblem({ ...problem, field: problem.field.slice(2) }))
  );
}

/** A VM may well have further NICs on networks with no pool; in a hand-written config it is a slip. */
function whetherAllocated(faults: Fault[], toleratesNoPool: boolean): Assessment {
  const weight = ({ reason }: Fault) => (reason === 'NoPool' ? 2 : Number(reason === 'Pending'));
  const counted = faults
    .filter(({ reason }) => !(toleratesNoPool && reason === 'NoPool'))
    .sort((a, b) => weight(a) - weight(b));
  const message = [...new Set(counted.map((each) => each.message))].join('; ');
  return unless(counted[0] && { reason: counted[0].reason, message });
}

function whyOutOfStep({
  claim,
  address,
  former,
  instance,
  reserved,
  unmoved,
  releasing,
  published,
}: EntryPlan): Finding | undefined {
  if (address === undefined) return undefined;
  const [nic, held] = [
    claim.interface ? `interface ${claim.interface}` : `MAC ${claim.mac}`,
    formatIpv4(address),
  ];
  if (releasing) {
    const message = instance
      ? `${nic} keeps ${held} for as long as instance ${claim.vm} runs with that NIC`
      : 'addresses are being given back';
    return { reason: 'Releasing', message };
  }
  if (former?.length) {
    const old = someOf(former.map(formatIpv4));
    const message = `${nic} has ${held} now, but its guest may still be using ${old}; it moves when it renews its lease or restarts`;
    return { reason: 'GuestNotMoved', message };
  }
  const pin = claim.pin ?? claim.ignoredPin;
  if (unmoved) return { ...unmoved, message: `${nic} keeps ${held}: ${unmoved.message}` };
  if (reserved !== undefined && reserved !== address) {
    return { reason: 'Moving', message: `${nic} is about to get ${formatIpv4(reserved)}` };
  }
  if (reserved !== undefined) {
    const message = `${nic} has ${held}, which the pool reserves for it, and not its ipAddress ${pin}`;
    return pin === undefined || pin === held ? undefined : { reason: 'PinOverruled', message };
  }
  if (pin !== undefined && pin !== held) {
    const message = `${nic} keeps ${held}, not its ipAddress ${pin}`;
    if (claim.pin) return { reason: 'PinNotApplied', message };
    const advice = 'which the Go controller never applied; change the pin to move the VM';
    return { reason: 'PinIgnored', message: `${message}, ${advice}` };
  }
  const why = published && checked(published.pool).plan?.whyNot(address);
  if (!why) return undefined;
  return {
    reason: 'OutsideRange',
    message: `${nic} keeps ${held}, which ${why} in ${nameOf(published.pool)}`,
  };
}
