// Whether the pool's ledger and the VM's config give a NIC an address, and if not, why.
import { formatIpv4, type Mac } from '../../shared/address.ts';
import { claimsOf, contradicts, holderAmong, type Claim } from '../../shared/ipam/claims.ts';
import type { KubeClient } from '../../shared/kube/client.ts';
import { keyOf, type ObjectRef } from '../../shared/kube/object.ts';
import { conditionOf } from '../../shared/resources/conditions.ts';
import { isGenerated, type Config } from '../../shared/resources/config.ts';
import type { Nic } from '../../shared/resources/nics.ts';
import { broken, note, ok, type Step } from './step.ts';

export interface Subject {
  client: KubeClient;
  vm: ObjectRef;
  /** The VM's configs. */
  own: Config[];
  /** Every config that the user may see. */
  configs: Config[];
}

const ADVICE: Record<string, [cause: string, fix: string]> = {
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
): { link: Step; address?: string } {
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

  const address = claim.shown;
  if (address === undefined || contradicts(claim.pin, claim)) return { link: whyUnmet(claim) };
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

/** The allocator's reason, from the config's condition. */
function whyUnmet({ config, shown }: Claim): Step {
  const current = config.status?.observedGeneration === config.metadata.generation;
  const { reason = 'Pending', message = 'the config does not show its address yet' } =
    (current ? conditionOf(config, 'Allocated') : undefined) ?? {};
  const [cause, fix] = ADVICE[reason] ?? ['no address yet', READ_THE_LOG];
  const kept = shown === undefined ? '' : `; the NIC keeps ${formatIpv4(shown)}`;
  return broken('allocation', reason, `${cause}: ${message}${kept}`, fix);
}
