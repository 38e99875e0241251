import type { KubeClient } from '../../shared/kube/client.ts';
import type { Logger } from '../../shared/log.ts';
import type { EventSink } from '../runtime/events.ts';
import type { Cluster } from './cluster.ts';

/** What reconcilers work with. It lasts for one term of leadership. */
export interface Context {
  cluster: Cluster;
  /** Refuses to send once the term is over. */
  client: KubeClient;
  events: EventSink;
  log: Logger;
  /** Milliseconds on the monotonic clock, for durations. */
  elapsed: () => number;
  /** Epoch milliseconds, only for the timestamps that people read. */
  now: () => number;
}
