// Whether a replica should answer ARP for the server address, given who else does.
import type { Mac } from '../../shared/address.ts';

/** Another host that has answered ARP for the server address. */
export interface OtherHost {
  mac: Mac;
  /** A `newcomer` is a stranger that may yet turn out to be a replica. */
  kind: 'peer' | 'newcomer' | 'stranger' | 'proxy';
  /** The time since the host's latest answer. */
  silentMs: number;
  /** How long it has gone on answering while this replica was the owner. */
  contestedMs: number;
}

export interface RoleInputs {
  mac: Mac | undefined;
  owner: boolean;
  named: boolean;
  /** Without a list of the replicas' MACs, every other host is a peer. */
  list: 'none' | 'has this replica' | 'lacks this replica';
  /** Whether the pool has held the address before, so that any stranger came later. */
  held: boolean;
  otherHosts: OtherHost[];
  /** Whether a probe has gone out at all. */
  probed: boolean;
  /** Whether enough probes have gone out since the last reason to stand by. */
  confirmed: boolean;
}

export interface RolePlan {
  owner: boolean;
  /** Whether to probe now, rather than wait for the next regular probe. */
  probe: boolean;
}

/** Regular probes are a second apart. */
export const OVERDUE_MS = 1_250;
/** A router that is only restarting must find its address free. */
export const STRANGER_GONE_MS = 15_000;
/**
 * Of two owners that are not named, the higher MAC gives way at once. The lower waits, so that one
 * is left.
 */
const LOWER_MAC_GIVES_WAY_AFTER_MS = 1_800;

export const answers = ({ silentMs }: OtherHost): boolean => silentMs < OVERDUE_MS;

export const isUnknown = ({ kind }: OtherHost): boolean =>
  kind === 'newcomer' || kind === 'stranger';

export function planRole(inputs: RoleInputs): RolePlan {
  const { owner, named, list, held, otherHosts, probed, confirmed } = inputs;
  const taken = otherHosts.some((each) => isUnknown(each) && each.silentMs < STRANGER_GONE_MS);
  if (taken && !held) return { owner: false, probe: !probed };

  const present = otherHosts.filter(answers);
  const peers = present.filter(({ kind }) => kind === 'peer');
  if (named) {
    const sure = probed && (held || confirmed || peers.length > 0);
    const takes = owner || list === 'none' || sure;
    return { owner: takes, probe: !takes || !probed };
  }
  if (owner) {
    const givesWay = peers.some((peer) => givesWayTo(peer, inputs.mac));
    return { owner: !givesWay, probe: !givesWay && peers.length > 0 };
  }
  // A list that lacks this replica may lack the owner too.
  const mayBePeer = ({ kind }: OtherHost) =>
    kind === 'stranger' ? list === 'lacks this replica' : kind !== 'proxy';
  if (present.some(mayBePeer)) return { owner: false, probe: !probed };
  return { owner: confirmed, probe: !confirmed };
}

function givesWayTo({ mac, contestedMs }: OtherHost, own: Mac | undefined): boolean {
  const hasLowerMac = own !== undefined && own < mac;
  return !hasLowerMac || contestedMs >= LOWER_MAC_GIVES_WAY_AFTER_MS;
}
