// A config's next status and annotations.
import { formatIpv4 } from '../../../shared/address.ts';
import { checkConfig } from '../../../shared/checks/config.ts';
import { describeProblem } from '../../../shared/checks/problem.ts';
import { claimsOf, writeMacMap, type Claim } from '../../../shared/ipam/claims.ts';
import type { Finding } from '../../../shared/resources/conditions.ts';
import {
  isGenerated,
  type Config,
  type ConfigEntryStatus,
  type ConfigStatus,
} from '../../../shared/resources/config.ts';
import { ANNOTATION } from '../../../shared/resources/names.ts';
import type { Cluster } from '../../cluster/cluster.ts';
import { unless, withConditions, type Assessment } from '../../runtime/conditions.ts';
import {
  addressToRemember,
  fault,
  isReleasing,
  outcomeOf,
  type Fault,
  type Outcome,
} from './outcome.ts';

export interface ConfigPlan {
  status: ConfigStatus;
  annotations: Record<string, string | undefined>;
  faults: Fault[];
  /** A ledger still has an address that the config has given up. */
  releasing: boolean;
  /** A new config that its pools are about to serve. Writing Pending first would be wasted. */
  premature: boolean;
}

interface Settled extends Outcome {
  claim: Claim;
  releasing?: boolean;
}

export function planConfig(config: Config, cluster: Cluster, now: number): ConfigPlan {
  const settled = claimsOf(config).map((claim): Settled => {
    if (claim.wanted) return { claim, ...outcomeOf(claim, cluster) };
    return isReleasing(claim, cluster)
      ? { claim, address: claim.shown, releasing: true }
      : { claim };
  });
  const listed = settled.filter(({ claim }) => claim.position !== undefined);
  const leaving = settled.filter(({ releasing }) => releasing);

  const faults: Fault[] = [];
  const entries = (config.spec?.networkConfigs ?? []).map(
    ({ networkName, macAddress }, position) => {
      const found = listed.find(({ claim }) => claim.position === position);
      const trouble = found ? found.fault : whyUnusable(config, position);
      if (trouble) faults.push(trouble);
      return entryStatus(networkName, macAddress, found);
    },
  );
  for (const dropped of leaving.filter(({ claim }) => claim.position === undefined)) {
    entries.push(entryStatus(dropped.claim.network, dropped.claim.mac, dropped));
  }

  const paused = config.spec?.paused ?? false;
  const served = entries.some(({ state }) => state === 'Allocated');
  const assessments = {
    Allocated: paused ? unless(PAUSED) : whetherAllocated(faults, served && isGenerated(config)),
    Disabled: { holds: paused },
    InSynced: unless(whyOutOfStep(settled, leaving)),
  };
  return {
    status: {
      networkConfigs: entries,
      addresses: entries.flatMap((entry) => entry.allocatedIPAddress ?? []).join(',') || undefined,
      conditions: withConditions(config.status?.conditions, assessments, now),
      observedGeneration: config.metadata.generation,
    },
    annotations: {
      [ANNOTATION.allocated]: writeMacMap(
        listed.map((each) => [each.claim.mac, addressToRemember(each.claim, each, cluster)]),
      ),
      [ANNOTATION.ignoredPins]: writeMacMap(
        listed.map(({ claim }) => [claim.mac, claim.ignoredPin]),
      ),
    },
    faults,
    releasing: leaving.length > 0,
    premature: !config.status && !served && faults.length > 0 && faults.every(isPending),
  };
}

const PAUSED = fault('Paused', 'spec.paused is true');

const isPending = ({ reason }: Fault) => reason === 'Pending';

function entryStatus(networkName: string, macAddress: string, found?: Settled): ConfigEntryStatus {
  if (found?.address === undefined) return { networkName, macAddress, state: 'Pending' };
  const state = found.claim.wanted ? 'Allocated' : 'Stale';
  return { networkName, macAddress, allocatedIPAddress: formatIpv4(found.address), state };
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
  const weight = (each: Fault) => (each.reason === 'NoPool' ? 2 : Number(isPending(each)));
  const counted = faults
    .filter(({ reason }) => !(toleratesNoPool && reason === 'NoPool'))
    .sort((a, b) => weight(a) - weight(b));
  const message = [...new Set(counted.map((each) => each.message))].join('; ');
  return unless(counted[0] && { reason: counted[0].reason, message });
}

function whyOutOfStep(settled: Settled[], leaving: Settled[]): Finding | undefined {
  if (leaving.length > 0) return { reason: 'Releasing', message: 'addresses are being given back' };
  for (const { claim, address } of settled) {
    const pin = claim.pin ?? claim.ignoredPin;
    if (address === undefined || pin === undefined || pin === formatIpv4(address)) continue;
    const message = `MAC ${claim.mac} keeps ${formatIpv4(address)}, not its ipAddress ${pin}`;
    if (claim.pin) return { reason: 'PinNotApplied', message };
    const advice = 'which the Go controller never applied; change the pin to move the VM';
    return { reason: 'PinIgnored', message: `${message}, ${advice}` };
  }
  return undefined;
}
