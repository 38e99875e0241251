// What to answer and where to send it: RFC 2131 §4.3 and §4.1, for a server whose leases are fixed.
import { inSubnet, ipv4, type Ipv4 } from '../../shared/address.ts';
import type { Link } from '../../shared/pool/addressing.ts';
import { CLIENT_PORT, SERVER_PORT, type ReplyType } from './protocol.ts';
import type { Request } from './request.ts';

/** Why a well-formed request is ignored. */
export const REFUSALS = [
  'unknown_mac',
  'other_server',
  'wrong_subnet',
  'no_address',
  'wrong_address',
  'standby',
  'stale',
] as const;
export type Refusal = (typeof REFUSALS)[number];

/** What this replica may do at present. */
export interface Conduct {
  /** A standby may not: its ARP request would take the server address from the owner. */
  readonly mayUnicast: boolean;
  /** A NAK makes a guest drop its address, so it needs a ledger that is known to be current. */
  readonly mayNak: boolean;
  /** Whether to wait a little, so that a current replica's reply arrives first. */
  readonly defers: boolean;
  readonly silent: boolean;
}

/** `noted` is for DECLINE and RELEASE, which have no reply. */
export type Verdict = ReplyType | 'noted' | Refusal;

export interface Destination {
  readonly address: Ipv4;
  readonly port: number;
}

export const BROADCAST: Destination = { address: ipv4(0xffffffff), port: CLIENT_PORT };

/** `leased` is the address that the ledger gives the request's MAC. */
export function decide(request: Request, leased: Ipv4, link: Link, conduct: Conduct): Verdict {
  if (conduct.silent) return 'stale';
  const { giaddr, ciaddr, serverId } = request;
  if (giaddr !== undefined) {
    if (!isNeighbour(link, giaddr)) return 'wrong_subnet';
    if (!conduct.mayUnicast) return 'standby';
  }
  // A DISCOVER must not name a server (table 5), so there a stray name is not held against it.
  if (request.type === 'DISCOVER') return 'OFFER';
  if (serverId !== undefined && serverId !== link.serverIP) return 'other_server';

  // Option 50 when selecting or rebooting; ciaddr when renewing or rebinding (§4.3.2).
  const named = request.requestedAddress ?? ciaddr;
  switch (request.type) {
    case 'REQUEST':
      if (named === undefined) return 'no_address';
      if (named === leased) return 'ACK';
      return conduct.mayNak ? 'NAK' : 'wrong_address';
    case 'INFORM':
      return ciaddr === undefined || isNeighbour(link, ciaddr) ? 'ACK' : 'wrong_subnet';
    case 'DECLINE':
    case 'RELEASE':
      return named === undefined || named === leased ? 'noted' : 'wrong_address';
  }
}

export function isReply(verdict: Verdict): verdict is ReplyType {
  return verdict === 'OFFER' || verdict === 'ACK' || verdict === 'NAK';
}

export function destinationOf(
  request: Request,
  reply: ReplyType,
  leased: Ipv4,
  conduct: Conduct,
): Destination {
  const { giaddr, ciaddr } = request;
  if (giaddr !== undefined) return { address: giaddr, port: SERVER_PORT };
  // A client with no address cannot answer ARP, and a UDP socket cannot send without ARP.
  if (ciaddr === undefined || reply === 'NAK' || !conduct.mayUnicast) return BROADCAST;
  const holdsIt = ciaddr === leased || request.type === 'INFORM';
  return holdsIt ? { address: ciaddr, port: CLIENT_PORT } : BROADCAST;
}

/** Whether another host on the pool's subnet could have this address. */
export function isNeighbour({ subnet, serverIP }: Link, ip: Ipv4): boolean {
  return (
    inSubnet(subnet, ip) && ip !== subnet.network && ip !== subnet.broadcast && ip !== serverIP
  );
}
