// The chain from a VM to its lease, as `why` reports it. This is also its JSON output, in which
// a step is called a link.

export type StepName =
  | 'VM'
  | 'host'
  | 'NIC'
  | 'network'
  | 'pool'
  | 'VLAN'
  | 'allocation'
  | 'agents'
  | 'guest'
  | 'controller';

export interface Step {
  link: StepName;
  /** A note is worth knowing and breaks nothing. */
  state: 'ok' | 'note' | 'broken';
  /** For a broken step, or a finding: the cause, in one word. */
  reason?: string;
  message: string;
  /** How to mend it. Every broken step has one. */
  fix?: string;
}

export interface NicDiagnosis {
  name: string;
  address?: string;
  links: Step[];
}

export interface Diagnosis {
  /** As `NS/NAME`. */
  vm: string;
  ok: boolean;
  /** Those that come before the NICs. */
  links: Step[];
  nics: NicDiagnosis[];
}

export const ok = (link: StepName, message: string): Step => ({ link, state: 'ok', message });

export const note = (link: StepName, message: string): Step => ({ link, state: 'note', message });

export function broken(link: StepName, reason: string, message: string, fix: string): Step {
  return { link, state: 'broken', reason, message, fix };
}

export function upToFirstBroken(links: Step[]): Step[] {
  return links.slice(0, links.findIndex(isBroken) + 1 || links.length);
}

export const isBroken = (link: Step): boolean => link.state === 'broken';
