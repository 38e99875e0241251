// The chain from a VM to its lease, as `why` reports it. This is also its JSON output.

export type LinkName =
  'VM' | 'NIC' | 'network' | 'pool' | 'allocation' | 'agents' | 'guest' | 'controller';

export interface Link {
  link: LinkName;
  /** A note is worth knowing and breaks nothing. */
  state: 'ok' | 'note' | 'broken';
  /** For a broken link: the cause, in one word. */
  reason?: string;
  message: string;
  /** For a broken link: how to mend it. */
  fix?: string;
}

export interface NicDiagnosis {
  name: string;
  address?: string;
  links: Link[];
}

export interface Diagnosis {
  /** As `NS/NAME`. */
  vm: string;
  ok: boolean;
  /** Those that come before the NICs. */
  links: Link[];
  nics: NicDiagnosis[];
}

export const ok = (link: LinkName, message: string): Link => ({ link, state: 'ok', message });

export const note = (link: LinkName, message: string): Link => ({ link, state: 'note', message });

export function broken(link: LinkName, reason: string, message: string, fix: string): Link {
  return { link, state: 'broken', reason, message, fix };
}

export const isBroken = (link: Link): boolean => link.state === 'broken';
