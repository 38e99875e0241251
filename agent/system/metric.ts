/** A metric whose value is read at each scrape. */
export interface Metric {
  /** Without `vmdhcpagent_`. */
  readonly name: string;
  readonly type: 'counter' | 'gauge';
  readonly help: string;
  readonly label?: string;
  /** With a `label`, this returns a number for each value of that label. */
  read(): number | Iterable<[string, number]>;
}

const metricOf =
  (type: Metric['type']) =>
  (name: string, help: string, read: Metric['read'], label?: string): Metric => ({
    name,
    type,
    help,
    read,
    label,
  });

export const counter = metricOf('counter');
export const gauge = metricOf('gauge');

/**
 * A count for each value of a metric's label. All start at 0, so each series is there from the
 * first scrape.
 */
export class Counts<Key extends string> extends Map<Key, number> {
  constructor(keys: Iterable<Key>) {
    super(Array.from(keys, (key) => [key, 0]));
  }

  add(key: Key): void {
    this.set(key, (this.get(key) ?? 0) + 1);
  }
}
