// The one metric that grows with the number of VMs. Its series go straight from the configs into the
// answer, since an ordinary gauge would keep a copy of each.
import { Gauge } from 'prom-client';
import { keyOf } from '../../shared/kube/object.ts';
import type { Config } from '../../shared/resources/config.ts';

export class EntriesGauge extends Gauge {
  readonly #configs: () => Config[];

  constructor(name: string, configs: () => Config[]) {
    const labelNames = ['vmnetcfg', 'network', 'mac', 'ip', 'state'];
    const help = 'One series for each entry of each config.';
    super({ name, help, labelNames, registers: [] });
    this.#configs = configs;
  }

  override async get() {
    return { ...(await super.get()), values: this.#configs().flatMap(seriesOf) };
  }
}

/** Entries that look alike share a series. */
function seriesOf({ metadata, status }: Config) {
  const series = (status?.networkConfigs ?? []).map((entry) => {
    const { networkName = '', macAddress = '', allocatedIPAddress = '', state = '' } = entry;
    const labels = { network: networkName, mac: macAddress, ip: allocatedIPAddress, state };
    return { labels: { vmnetcfg: keyOf(metadata), ...labels }, value: 1 };
  });
  if (series.length < 2) return series;
  return [...new Map(series.map((each) => [JSON.stringify(each.labels), each])).values()];
}
