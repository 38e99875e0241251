// `import`: adds another server's host list to a pool's reservations, in one write.
import { parseSubnet } from '../../shared/address.ts';
import { backoff, sleep } from '../../shared/clock.ts';
import { InputError } from '../../shared/errors.ts';
import { claimsOf } from '../../shared/ipam/claims.ts';
import type { KubeClient } from '../../shared/kube/client.ts';
import { isConflict } from '../../shared/kube/errors.ts';
import { keyOf } from '../../shared/kube/object.ts';
import { CONFIGS } from '../../shared/resources/config.ts';
import { IPPOOLS, networksOf, type IPPool } from '../../shared/resources/ippool.ts';
import { selectPools } from '../pools.ts';
import { listVisible, type Session } from '../session.ts';
import { candidatesOf, resolveNames } from './candidates.ts';
import { readHostList } from './host-list.ts';
import { planImport } from './plan.ts';
import type { ImportReport } from './report.ts';

/** Each allocation changes the pool too, so a busy one may need several. */
const MOST_TRIES = 20;
const RETRY = { firstMs: 20, longestMs: 1_000 };

export async function importHosts(
  session: Session,
  name: string,
  file: string,
  { dryRun = false }: { dryRun?: boolean },
): Promise<ImportReport> {
  const { client } = session;
  const { format, entries } = readHostList(file);
  const { metadata } = await onePool(session, name);
  const [names, configs] = await Promise.all([
    resolveNames(entries),
    listVisible(client, CONFIGS, [metadata.namespace]),
  ]);
  if (!configs.complete) {
    console.error('access denied to other namespaces, so their VMs may move and not be shown');
  }
  const claims = configs.items.flatMap((config) => claimsOf(config));
  const order = new Map(entries.map(({ place }, i) => [place, i]));

  for (let tries = 1; ; tries++) {
    const pool = await onePool(session, keyOf(metadata));
    const subnet = parseSubnet(pool.spec?.ipv4Config?.cidr ?? '');
    if (!subnet) throw new InputError(`IPPool ${keyOf(metadata)} has no valid cidr`);
    const networks = networksOf(pool);
    const own = claims.filter(({ network }) => networks.includes(network));
    const { candidates, skipped } = candidatesOf(entries, subnet, names);
    const plan = planImport(pool, candidates, own);
    try {
      if (!dryRun && plan.added.length > 0) await store(client, pool, plan);
    } catch (error) {
      if (!isConflict(error) || tries === MOST_TRIES) throw error;
      await sleep(backoff(tries, RETRY));
      continue;
    }
    return {
      pool: keyOf(metadata),
      format,
      dryRun,
      ...plan,
      skipped: [...skipped, ...plan.skipped].sort(
        (a, b) => (order.get(a.place) ?? 0) - (order.get(b.place) ?? 0),
      ),
    };
  }
}

async function onePool(session: Session, name: string): Promise<IPPool> {
  const [pool, ...others] = await selectPools(session, name);
  if (pool && others.length === 0) return pool;
  throw new InputError(`IPPool ${name} exists in several namespaces; choose one with -n`);
}

async function store(
  client: KubeClient,
  { metadata, spec }: IPPool,
  { added }: Pick<ImportReport, 'added'>,
): Promise<void> {
  const before = spec?.ipv4Config?.reservations ?? [];
  const stored = await client.patch(IPPOOLS, metadata, {
    metadata: { resourceVersion: metadata.resourceVersion },
    spec: { ipv4Config: { reservations: [...before, ...added.map((each) => each.reservation)] } },
  });
  if (stored.spec?.ipv4Config?.reservations) return;
  throw new InputError(
    "the cluster's IPPool CRD has no reservations, so nothing is imported; upgrade vm-dhcp first",
  );
}
