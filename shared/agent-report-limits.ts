// Apart from the schemas, which would cost an agent megabytes to load.

/** No list in a report is longer, but for `acked`. */
export const MOST_REPORTED = 32;
export const MOST_ACKS_REPORTED = 100;

/** Three probes in a row have gone unanswered once an answer is older than this. */
export const HEARD_WITHIN_MS = 10_000;

/**
 * What an agent's release can do. All but `holders` run only where the pool asks for them. `holders`
 * tells the controller that this agent takes names from that field of the ledger.
 */
export const FEATURES = [
  'boot',
  'dns',
  'dhcp6',
  'advertisements',
  'nicOptions',
  'holders',
] as const;
export type FeatureName = (typeof FEATURES)[number];
