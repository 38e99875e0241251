// What admission does to a VirtualMachineNetworkConfig. Only new or changed entries are checked.
import { parseMac } from '../../shared/address.ts';
import type { KubeClient } from '../../shared/kube/client.ts';
import { keyOf } from '../../shared/kube/object.ts';
import {
  quote,
  readAddress,
  readAddressing,
  whyNotAssignable,
} from '../../shared/pool/addressing.ts';
import type { Config, ConfigEntry } from '../../shared/resources/config.ts';
import { LABEL, qualifyNetwork } from '../../shared/resources/names.ts';
import { findNetwork, findPool } from './lookups.ts';

export interface Findings {
  problems: string[];
  warnings: string[];
}

export async function checkConfig(
  config: Config,
  old: Config | undefined,
  client: KubeClient,
): Promise<Findings> {
  const findings: Findings = { problems: [], warnings: [] };
  const entries = entriesOf(config);
  const stored = entriesOf(old);
  for (const [i, entry] of entries.entries()) {
    const sameNic = (other: ConfigEntry) =>
      other.networkName === entry.networkName && other.macAddress === entry.macAddress;
    const field = `networkConfigs[${i}]`;
    const known = stored.filter(sameNic);
    if (entries.slice(0, i).filter(sameNic).length >= Math.max(known.length, 1)) {
      findings.problems.push(`${field}.macAddress ${entry.macAddress} is given twice`);
    } else if (known.length === 0) {
      await checkNic(field, entry, client, findings);
    }
    if (known.every(({ ipAddress }) => ipAddress !== entry.ipAddress)) {
      await checkPin(field, entry, client, findings);
    }
  }

  // A generated config restates a VM. Refusing it over one NIC would hold up the others.
  if (config.metadata.labels?.[LABEL.generated] !== 'true') return findings;
  return { problems: [], warnings: [...findings.problems, ...findings.warnings] };
}

function entriesOf(config: Config | undefined): ConfigEntry[] {
  return (config?.spec?.networkConfigs ?? []).map((entry) => ({
    ...entry,
    networkName: qualifyNetwork(entry.networkName, config?.metadata.namespace),
    macAddress: parseMac(entry.macAddress) ?? entry.macAddress,
  }));
}

async function checkNic(
  field: string,
  { networkName, macAddress }: ConfigEntry,
  client: KubeClient,
  { problems, warnings }: Findings,
): Promise<void> {
  if (!parseMac(macAddress)) {
    problems.push(`${field}.macAddress ${quote(macAddress)} is not a MAC address`);
  }
  const named = `${field}.networkName ${quote(networkName)}`;
  const network = await findNetwork(client, networkName);
  if (!network) {
    problems.push(`${named}: there is no such NetworkAttachmentDefinition; create it first`);
  } else if (!network.metadata.labels?.[LABEL.poolName] && !(await findPool(client, networkName))) {
    warnings.push(`${named} has no IPPool yet, so this NIC will wait`);
  }
}

async function checkPin(
  field: string,
  { networkName, ipAddress }: ConfigEntry,
  client: KubeClient,
  { problems }: Findings,
): Promise<void> {
  if (!ipAddress) return;
  const pin = readAddress(`${field}.ipAddress`, ipAddress, problems);
  const pool = await findPool(client, networkName);
  const addressing = readAddressing(pool?.spec?.ipv4Config).value;
  if (pin === undefined || !pool || !addressing) return;
  const why = whyNotAssignable(addressing, pin);
  if (why)
    problems.push(`${field}.ipAddress ${ipAddress} ${why} in IPPool ${keyOf(pool.metadata)}`);
}
