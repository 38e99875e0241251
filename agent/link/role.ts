// Whether a replica should answer ARP for the server address, given who else does.
import type { Mac } from '../../shared/address.ts';

/** Another host that has answered ARP for the server address. */
export interface Claimant {
  mac: Mac;
  /** A `newcomer` is a stranger that may yet turn out to be a replica. */
  kind: 'peer' | 'newcomer' | 'stranger' | 'proxy';
  /** Since its latest answer. */
  silentMs: number;
  /** How long it has gone on answering while this replica was the owner. */
  contestedMs: number;
}

export interface Situation {
  mac: Mac | undefined;
  owner: boolean;
  named: boolean;
  /** Without a list of the replicas' MACs, every claimant is a peer. */
  list: 'none' | 'has this replica' | 'lacks this replica';
  /** Whether the pool has held the address before, so that any stranger came later. */
  held: boolean;
  claimants: Claimant[];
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
 * Of two owners with no name, the higher MAC gives way first, so that they do not both. It waits
 * for a second answer, since a replica of the first release answers for a moment as it starts.
 */
const GIVES_WAY_AFTER_MS = { higher: 400, lower: 1_800 };

export const answers = ({ silentMs }: Claimant): boolean => silentMs < OVERDUE_MS;

export const isUnknown = ({ kind }: Claimant): boolean =>
  kind === 'newcomer' || kind === 'stranger';

export function planRole(situation: Situation): RolePlan {
  const { owner, named, list, held, claimants, probed, confirmed } = situation;
  const taken = claimants.some((each) => isUnknown(each) && each.silentMs < STRANGER_GONE_MS);
  if (taken && !held) return { owner: false, probe: !probed };

  const present = claimants.filter(answers);
  const peers = present.filter(({ kind }) => kind === 'peer');
  if (named) {
    const sure = probed && (held || confirmed || peers.length > 0);
    const takes = owner || list === 'none' || sure;
    return { owner: takes, probe: !takes || !probed };
  }
  if (owner) {
    const givesWay = peers.some((peer) => outlasts(peer, situation.mac));
    return { owner: !givesWay, probe: !givesWay && peers.length > 0 };
  }
  // A list that lacks this replica may lack the owner too.
  const mayBePeer = ({ kind }: Claimant) =>
    kind === 'stranger' ? list === 'lacks this replica' : kind !== 'proxy';
  if (present.some(mayBePeer)) return { owner: false, probe: !probed };
  return { owner: confirmed, probe: !confirmed };
}

function outlasts({ mac, contestedMs }: Claimant, own: Mac | undefined): boolean {
  return contestedMs >= GIVES_WAY_AFTER_MS[own && own < mac ? 'lower' : 'higher'];
}
