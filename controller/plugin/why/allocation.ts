// Whether the pool's ledger and the VM's config give a NIC an address, and if not, why.
import { formatIpv4, type Mac } from '../../../shared/address.ts';
import type { KubeClient } from '../../../shared/kube/client.ts';
import { keyOf, type ObjectRef } from '../../../shared/kube/object.ts';
import { conditionOf, type ConfigFault } from '../../../shared/resources/conditions.ts';
import type { Config } from '../../../shared/resources/config.ts';
import { outcomeOf } from '../../config/outcome.ts';
import { claimsOf, holderAmong, type Claim } from '../../pool/claims.ts';
import type { Surroundings } from '../../pool/standing.ts';
import type { Nic } from '../../vm/nics.ts';
import { isGenerated } from '../../vm/plan.ts';
import { broken, note, ok, type Link } from './link.ts';

export interface Subject {
  client: KubeClient;
  vm: ObjectRef;
  /** The VM's configs. */
  own: Config[];
  /** Every config that the user may see. */
  configs: Config[];
}

const ADVICE: Partial<Record<ConfigFault, [cause: string, fix: string]>> = {
  DuplicateMac: [
    'duplicate MAC',
    'give one of the two VMs another MAC, or delete the other config',
  ],
  PoolExhausted: [
    'pool exhausted',
    'widen spec.ipv4Config.pool, or delete VMs that are not needed',
  ],
  PoolLimitReached: ['pool at its limit', 'move some VMs to another network with its own pool'],
  InvalidPin: ['invalid pin', 'change or remove the pin'],
  PinTaken: ['pin taken', 'pin another address, or free that one; `leases` shows who holds it'],
};
const READ_THE_LOG = "try again in a moment; if it lasts, read the leading controller's log";

export function checkAllocation(
  { vm, own, configs }: Subject,
  nic: Nic,
  mac: Mac,
  surroundings: Surroundings,
): { link: Link; address?: string } {
  const fail = (reason: string, message: string, fix: string) => ({
    link: broken('allocation', reason, message, fix),
  });
  const claims = configs.flatMap((c) => claimsOf(c)).filter((c) => c.network === nic.network);
  const rivals = claims.filter((claim) => claim.mac === mac);
  const mine = rivals.filter(
    ({ config, position }) => own.includes(config) && position !== undefined,
  );
  const claim = holderAmong(mine) ?? mine[0];
  const handWritten = own.find(
    (config) => config.metadata.name === vm.name && !isGenerated(config),
  );
  if (!claim && handWritten) {
    const message = `config ${keyOf(vm)} was written by hand, and has no entry for this NIC`;
    return fail('NotInConfig', message, 'add the entry, or delete the config to have one made');
  }
  if (!claim) return fail('Pending', 'no config has an entry for this NIC yet', READ_THE_LOG);

  const config = `config ${keyOf(claim.config.metadata)}`;
  if (claim.config.spec?.paused) {
    return fail('ConfigPaused', `${config} is paused`, 'set its spec.paused to false');
  }
  if (!claim.wanted) return fail('Pending', `${config} is being deleted`, READ_THE_LOG);

  const { address, fault } = outcomeOf(claim, {
    ...surroundings,
    claimsFor: () => rivals,
    claimsShowing: (_network, ip) => claims.filter(({ shown }) => shown === ip),
  });
  if (fault) {
    const kept = address === undefined ? '' : `; the NIC keeps ${formatIpv4(address)}`;
    return { link: explain(fault.reason, fault.message + kept) };
  }
  if (address === undefined || address !== claim.shown) return { link: unshown(claim) };
  if (isGenerated(claim.config) && nic.pin && nic.pin !== (claim.pin ?? claim.ignoredPin)) {
    return fail('Pending', `the pin ${nic.pin} has not reached ${config}`, READ_THE_LOG);
  }

  const text = formatIpv4(address);
  if (!claim.ignoredPin || claim.ignoredPin === text) {
    return { link: ok('allocation', claim.pin ? `${text}, pinned` : text), address: text };
  }
  const ignored = `the Go controller never applied the pin ${claim.ignoredPin}; change it to apply it`;
  return { link: note('allocation', `${text}; ${ignored}`), address: text };
}

/** The MAC's holder may be in a namespace that the user cannot see, and only the condition tells. */
function unshown({ config }: Claim): Link {
  const { reason, message } = conditionOf(config, 'Allocated') ?? {};
  if (reason === 'DuplicateMac' && message) return explain(reason, message);
  return broken('allocation', 'Pending', 'the config does not show its address yet', READ_THE_LOG);
}

function explain(reason: ConfigFault, message: string): Link {
  const [cause, fix] = ADVICE[reason] ?? ['no address yet', READ_THE_LOG];
  return broken('allocation', reason, `${cause}: ${message}`, fix);
}
