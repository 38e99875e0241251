// What admission does to an IPPool. A fault that is already stored never blocks another change.
import { isDeepStrictEqual } from 'node:util';
import {
  formatSubnet,
  parseIpv4,
  parseMac,
  parseSubnet,
  subnetsOverlap,
  type Subnet,
} from '../../shared/address.ts';
import type { KubeClient } from '../../shared/kube/client.ts';
import { NAMESPACES } from '../../shared/kube/kinds.ts';
import { isDeleting, keyOf } from '../../shared/kube/object.ts';
import {
  quote,
  readAddressing,
  whyNotAssignable,
  withDefaults,
} from '../../shared/pool/addressing.ts';
import { readSettings } from '../../shared/pool/settings.ts';
import { CONFIGS } from '../../shared/resources/config.ts';
import { networkOf, type IPPool, type Ipv4Config } from '../../shared/resources/ippool.ts';
import { qualifyNetwork } from '../../shared/resources/names.ts';
import { findNetwork, findPool } from './lookups.ts';
import { readServiceRanges } from './service-ranges.ts';

const HOLDERS_NAMED = 3;

/** The pool's `ipv4Config` with defaults filled in, or undefined if it needs none. */
export function defaultsFor(pool: IPPool, old: IPPool | undefined): Ipv4Config | undefined {
  const given = pool.spec?.ipv4Config;
  if (!given) return undefined;
  // `kubectl replace` resends a manifest with no serverIP, whose default may since have moved.
  const serverIP = given.serverIP || old?.spec?.ipv4Config?.serverIP;
  const complete = withDefaults(serverIP ? { ...given, serverIP } : given);
  return isDeepStrictEqual(complete, given) ? undefined : complete;
}

export async function checkPool(
  pool: IPPool,
  old: IPPool | undefined,
  client: KubeClient,
  serviceCidr: Subnet,
): Promise<string[]> {
  const problems = old
    ? [...addedProblems(pool, old), ...droppedAddresses(pool, old)]
    : specProblems(pool);
  if (problems.length > 0) return problems;

  // The network and the subnet are immutable, so each is checked when it is first set.
  const [network, overlap] = await Promise.all([
    old?.spec ? [] : networkProblems(pool, client),
    old?.spec?.ipv4Config ? [] : serviceRangeProblems(pool, client, serviceCidr),
  ]);
  return [...network, ...overlap];
}

function specProblems(pool: IPPool): string[] {
  const config = pool.spec?.ipv4Config;
  const subnet = config && parseSubnet(config.cidr);
  const optional = config && subnet ? readSettings(config, subnet).problems : [];
  return [...new Set([...readAddressing(config).problems, ...optional])];
}

function addedProblems(pool: IPPool, old: IPPool): string[] {
  // A bad list item is the same fault at any index.
  const withoutIndexes = (problem: string) => problem.replaceAll(/\[\d+]/g, '');
  const stored = new Set(specProblems(old).map(withoutIndexes));
  return specProblems(pool).filter((problem) => !stored.has(withoutIndexes(problem)));
}

function droppedAddresses(pool: IPPool, old: IPPool): string[] {
  const before = readAddressing(old.spec?.ipv4Config).value;
  const after = readAddressing(pool.spec?.ipv4Config).value;
  if (!after) return [];
  return Object.entries(old.status?.ipv4?.allocated ?? {}).flatMap(([address, holder]) => {
    const ip = parseIpv4(address);
    if (ip === undefined || !parseMac(holder)) return [];
    const why = whyNotAssignable(after, ip);
    if (!why || (before && whyNotAssignable(before, ip))) return [];
    const field =
      (ip === after.router && 'router') ||
      (ip < after.start && 'pool.start') ||
      (ip > after.end && 'pool.end') ||
      'pool.exclude';
    return `${field} drops ${address}, which ${holder} holds: with this edit it ${why}`;
  });
}

async function networkProblems(pool: IPPool, client: KubeClient): Promise<string[]> {
  const field = `networkName ${quote(pool.spec?.networkName ?? '')}`;
  const network = networkOf(pool);
  if (!(await findNetwork(client, network))) {
    return [`${field}: there is no NetworkAttachmentDefinition ${network}; create it first`];
  }
  const other = await findPool(client, network);
  if (!other || keyOf(other.metadata) === keyOf(pool.metadata)) return [];
  const wayOut = isDeleting(other) ? 'wait until it is gone' : 'widen its range instead';
  return [`${field} already has IPPool ${keyOf(other.metadata)}; ${wayOut}`];
}

async function serviceRangeProblems(
  pool: IPPool,
  client: KubeClient,
  fallback: Subnet,
): Promise<string[]> {
  const cidr = pool.spec?.ipv4Config?.cidr ?? '';
  const subnet = parseSubnet(cidr);
  if (!subnet) return [];
  return (await readServiceRanges(client, fallback))
    .filter((range) => subnetsOverlap(range, subnet))
    .map((range) => `cidr ${cidr} overlaps the cluster's service range ${formatSubnet(range)}`);
}

export async function checkPoolDeletion(pool: IPPool, client: KubeClient): Promise<string[]> {
  const macs = Object.values(pool.status?.ipv4?.allocated ?? {}).flatMap((v) => parseMac(v) ?? []);
  if (macs.length === 0 || isDeleting(pool)) return [];
  const namespace = await client.get(NAMESPACES, { name: pool.metadata.namespace ?? 'default' });
  if (!namespace || isDeleting(namespace)) return [];

  const holders = await someHolders(pool, new Set(macs), client);
  if (holders.length === 0) return [];
  const others = holders.length > HOLDERS_NAMED ? ' and others' : '';
  const named = holders.slice(0, HOLDERS_NAMED).join(', ') + others;
  return [`it is in use by ${named}; delete those VMs or configs, or take them off the network`];
}

/** Stops at the first page that gives more than can be named. */
async function someHolders(
  pool: IPPool,
  macs: ReadonlySet<string | undefined>,
  client: KubeClient,
): Promise<string[]> {
  const network = networkOf(pool);
  const holders: string[] = [];
  for await (const { items } of client.pages(CONFIGS)) {
    for (const config of items) {
      const holds = config.spec?.networkConfigs?.some(
        ({ networkName, macAddress }) =>
          qualifyNetwork(networkName, config.metadata.namespace) === network &&
          macs.has(parseMac(macAddress)),
      );
      if (holds && !isDeleting(config)) holders.push(keyOf(config.metadata));
    }
    if (holders.length > HOLDERS_NAMED) break;
  }
  return holders;
}
