// What to answer: RFC 9915 §18.3, for a server whose leases are fixed, with one address to a MAC.
import type { Ipv6 } from '../../shared/address6.ts';
import { inRange } from '../../shared/checks/subnet.ts';
import type { Range } from '../../shared/ipam/family.ts';
import { OPTION } from './protocol.ts';
import type { Ia, Request } from './request.ts';

/** Why a well-formed request is ignored. */
export const REFUSALS = [
  'unknown_mac',
  'other_server',
  'no_address',
  'wrong_address',
  'rate_limited',
] as const;
export type Refusal = (typeof REFUSALS)[number];

/**
 * The last two are Replies that deny the client an address that it names. `MOVE` gives it its own
 * instead, and `NOT_ON_LINK` makes it start over.
 */
export type Answer = 'ADVERTISE' | 'REPLY' | 'MOVE' | 'NOT_ON_LINK';
export type Decision = Answer | Refusal;

export interface Server {
  readonly duid: Uint8Array;
  readonly prefix: Range<Ipv6>;
}

/** How the addresses in a request compare with the one that the ledger gives its MAC. */
export interface AddressMatch {
  /** The IA_NA that gets the leased address: the one that names it, or else the first. */
  readonly ia: Ia | undefined;
  readonly namesLeased: boolean;
  /** The first address that the request names and may not have. */
  readonly other: Ipv6 | undefined;
}

export function matchAddresses({ ias }: Request, leased: Ipv6): AddressMatch {
  const naming = ias.find(({ addresses }) => addresses.includes(leased));
  return {
    ia: naming ?? ias.find(({ code }) => code === OPTION.iaNa),
    namesLeased: naming !== undefined,
    other: ias.flatMap(({ addresses }) => addresses).find((address) => address !== leased),
  };
}

/** `mayDeny` is for a ledger that is known to be current, as a DHCPv4 NAK is. */
export function decide(
  request: Request,
  match: AddressMatch,
  server: Server,
  mayDeny: boolean,
): Decision {
  const { serverId } = request;
  if (serverId && !serverId.equals(server.duid)) return 'other_server';

  const { namesLeased, other } = match;
  switch (request.type) {
    case 'SOLICIT':
      // With no address to commit, an Advertise leaves the client free to choose another server.
      return request.rapidCommit && match.ia ? 'REPLY' : 'ADVERTISE';
    case 'REQUEST':
      if (other === undefined || namesLeased) return 'REPLY';
      if (!mayDeny) return 'wrong_address';
      return inRange(server.prefix, other) ? 'MOVE' : 'NOT_ON_LINK';
    case 'CONFIRM':
      // §18.3.3 confirms any address on the link, which would let a clone keep its original's.
      if (other === undefined) return namesLeased ? 'REPLY' : 'no_address';
      return mayDeny ? 'NOT_ON_LINK' : 'wrong_address';
    case 'RENEW':
    case 'REBIND':
      if (other === undefined) return 'REPLY';
      if (mayDeny) return 'MOVE';
      return namesLeased ? 'REPLY' : 'wrong_address';
    case 'RELEASE':
    case 'DECLINE':
    case 'INFORMATION_REQUEST':
      return 'REPLY';
  }
}

export function isAnswer(decision: Decision): decision is Answer {
  return decision === 'ADVERTISE' || decision === 'REPLY' || isDenial(decision);
}

export function isDenial(decision: Decision): decision is 'MOVE' | 'NOT_ON_LINK' {
  return decision === 'MOVE' || decision === 'NOT_ON_LINK';
}

/** Whether the client has the leased address for a new lease time, once it gets this answer. */
export function commits({ type }: Request, { ia }: AddressMatch, decision: Decision): boolean {
  if (!ia || (decision !== 'REPLY' && decision !== 'MOVE')) return false;
  return type === 'SOLICIT' || type === 'REQUEST' || type === 'RENEW' || type === 'REBIND';
}
