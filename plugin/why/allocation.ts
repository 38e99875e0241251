// Whether the pool's ledger and the VM's config give a NIC an address, and if not, why.
import { formatIpv4, type Mac } from '../../shared/address.ts';
import { claimsOf, contradicts, holderAmong, type Claim } from '../../shared/ipam/claims.ts';
import { refusalOf } from '../../shared/ipam/refusal.ts';
import type { KubeClient } from '../../shared/kube/client.ts';
import { keyOf, type ObjectRef } from '../../shared/kube/object.ts';
import { isGenerated, type Config } from '../../shared/resources/config.ts';
import type { Nic } from '../../shared/resources/nics.ts';
import { broken, note, ok, type Step } from './step.ts';

export interface Subject {
  client: KubeClient;
  vm: ObjectRef;
  /** The VM's configs. */
  own: Config[];
  nics: Nic[];
  /** Those that come before the NICs. */
  links: Step[];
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

/** What a NIC has been given. */
export interface Allocation {
  address: string;
  /** The one that is served. Undefined while a VM that has no fixed MAC is stopped. */
  mac: Mac | undefined;
  /** Earlier addresses that the running guest may still use. */
  former: string[];
}

export function checkAllocation({ vm, own }: Subject, nic: Nic): { link: Step; got?: Allocation } {
  const fail = (reason: string, message: string, fix: string) => ({
    link: broken('allocation', reason, message, fix),
  });
  const mine = own
    .flatMap((config) => claimsOf(config))
    .filter(({ network, position }) => network === nic.network && position !== undefined)
    .filter((claim) => claim.interface === nic.name || (nic.mac && claim.mac === nic.mac));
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
  if (isGenerated(claim.config) && nic.pin !== (claim.pin ?? claim.ignoredPin)) {
    const change = nic.pin ? `the pin ${nic.pin}` : "the pin's removal";
    return fail('Pending', `${change} has not reached ${config}`, READ_THE_LOG);
  }
  if (claim.shown === undefined || contradicts(claim.pin, claim)) return { link: whyUnmet(claim) };

  const address = formatIpv4(claim.shown);
  const got = { address, mac: claim.shownMac, former: claim.entry?.formerIPAddresses ?? [] };
  if (claim.ignoredPin && claim.ignoredPin !== address) {
    const ignored = `the Go controller never applied the pin ${claim.ignoredPin}; change it to apply it`;
    return { link: note('allocation', `${address}; ${ignored}`), got };
  }
  const served = got.mac && got.mac !== nic.mac ? `, for the running guest's MAC ${got.mac}` : '';
  return { link: ok('allocation', `${address}${claim.pin ? ', pinned' : ''}${served}`), got };
}

function whyUnmet(claim: Claim): Step {
  const { config, shown } = claim;
  const current = config.status?.observedGeneration === config.metadata.generation;
  const { reason = 'Pending', message = 'the config does not show its address yet' } =
    (current ? refusalOf(claim) : undefined) ?? {};
  const [cause, fix] = ADVICE[reason] ?? ['no address yet', READ_THE_LOG];
  const kept = shown === undefined ? '' : `; the NIC keeps ${formatIpv4(shown)}`;
  return broken('allocation', reason, `${cause}: ${message}${kept}`, fix);
}
