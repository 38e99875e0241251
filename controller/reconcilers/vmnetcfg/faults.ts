// The allocator's reasons, in words. Nothing is decided here.
import type { Ipv4 } from '../../../shared/address.ts';
import type { Claim } from '../../../shared/ipam/claims.ts';
import type { Holding } from '../../../shared/ipam/holdings.ts';
import type { ClaimRefusal } from '../../../shared/ipam/outcome.ts';
import { capacityOf } from '../../../shared/ipam/room.ts';
import { isDeleting, keyOf } from '../../../shared/kube/object.ts';
import type { ConfigFault, Finding } from '../../../shared/resources/conditions.ts';
import type { IPPool } from '../../../shared/resources/ippool.ts';
import type { Published } from '../../cluster/published.ts';

export interface Fault extends Finding<ConfigFault> {
  /** The pool, if the cause is that it is full. */
  full?: IPPool;
}

export function fault(reason: ConfigFault, message: string): Fault {
  return { reason, message };
}

export const nameOf = (pool: IPPool): string => `IPPool ${keyOf(pool.metadata)}`;

export function pending(pool: IPPool, failure?: string): Fault {
  const cause = failure ? `; its status cannot be written: ${failure}` : '';
  return fault('Pending', `waiting for ${nameOf(pool)} to allocate${cause}`);
}

export function explain(refusal: ClaimRefusal<Ipv4>, claim: Claim, published: Published): Fault {
  const { pool, holdings, lingering } = published;
  const name = nameOf(pool);
  switch (refusal.reason) {
    case 'Closed':
      return whyClosed(published);
    case 'DuplicateMac': {
      const { claim: rival, guest } = refusal.rival;
      const nic = refusal.mac
        ? `MAC ${refusal.mac}`
        : `interface ${claim.interface} of VM ${claim.vm}`;
      const holder = rival
        ? `config ${keyOf(rival.config.metadata)}`
        : guest
          ? `instance ${guest.vm}`
          : 'an entry that no config claims';
      return fault('DuplicateMac', `${nic} on ${claim.network} is held by ${holder}`);
    }
    case 'InvalidPin':
      return fault('InvalidPin', `ipAddress ${claim.pin} ${refusal.why} in ${name}`);
    case 'PinTaken':
      return fault(
        'PinTaken',
        `ipAddress ${claim.pin} is ${heldBy(holdings.get(refusal.pin), name)}`,
      );
    case 'PoolExhausted': {
      const waits = lingering ? `, or stop an instance that still holds one: ${lingering}` : '';
      return {
        ...fault('PoolExhausted', `${name} has no free address; widen its range${waits}`),
        full: pool,
      };
    }
    case 'PoolLimitReached': {
      const { entries } = capacityOf(pool);
      const limit =
        holdings.size >= entries
          ? `its limit of ${entries} addresses`
          : 'as many addresses as its status has bytes for';
      return {
        ...fault('PoolLimitReached', `${name} holds ${limit}; use a second network`),
        full: pool,
      };
    }
    case 'Pending':
      return pending(pool);
  }
}

/** Such as "held by MAC 02:… in IPPool default/net". */
export function heldBy(holding: Holding<Ipv4> | undefined, pool: string): string {
  const { mac, claim, hold, guest } = holding ?? {};
  const vm = claim?.vm ?? hold?.vm;
  const holder = mac ? `MAC ${mac}` : `VM ${vm}`;
  const whose = mac && vm ? `, for VM ${vm}` : '';
  if (!guest || (claim?.wanted && !hold?.former)) return `held by ${holder} in ${pool}${whose}`;
  const until = hold?.former ? 'takes its new address or stops' : 'stops';
  return `held by ${holder} in ${pool}, until instance ${guest.vm} ${until}`;
}

export function whyClosed({ pool, state }: Published): Fault {
  const { plan, fault: cause } = state;
  if (!plan) return fault('PoolInvalid', cause?.message ?? nameOf(pool));
  if (isDeleting(pool)) return fault('PoolDeleting', `${nameOf(pool)} is being deleted`);
  return pool.spec?.paused ? fault('PoolPaused', `${nameOf(pool)} is paused`) : pending(pool);
}
