import './engine.ts';
import { isMainThread } from 'node:worker_threads';
import type { AgentStatus } from '../shared/agent-report.ts';
import { InputError } from '../shared/errors.ts';
import { serveHttp } from '../shared/http.ts';
import { keyOf } from '../shared/kube/object.ts';
import { createLogger, type Logger } from '../shared/log.ts';
import { runProgram, stopSignal, VERSION } from '../shared/program.ts';
import { agentProgram, type AgentFlags } from './flags.ts';
import { createMetrics } from './metrics.ts';
import { isIpv6AddressOf } from './net/ipv6.ts';
import { checkPrivileges } from './net/privileges.ts';
import { dumpLeases, reportActivity } from './reports.ts';
import { Responder } from './responder.ts';
import { ServedPool } from './served-pool.ts';
import type { PoolSource } from './sources/source.ts';
import { Station } from './station.ts';
import { TimeServers } from './time-servers.ts';
import { Traffic } from './traffic.ts';

async function run(flags: AgentFlags): Promise<void> {
  const signal = stopSignal();
  const log = createLogger(flags);
  const source = await openSource(flags, log);
  if (!flags.dryRun) await checkPrivileges();

  const timeServers = new TimeServers(log);
  const pool = new ServedPool(timeServers, log);
  const traffic = new Traffic(log);
  const responder = new Responder(pool, source, traffic, log);
  const station = new Station({
    nic: flags.nic,
    pool,
    freshness: source.freshness,
    isNamed: () => source.names(flags.name, pool.ownerName),
    onPacket: (packet, from, wire) => responder.receive(packet, from, wire),
    onSendError: (error) => traffic.sendFailed(error),
    log,
  });

  const stopHttp = await serveHttp({
    port: flags.httpPort,
    log,
    metrics: createMetrics({ source, pool, station, traffic }),
    unready: () => (flags.dryRun ? whyDryRunIsUnready(source) : station.unready),
    refuses: (address) => isIpv6AddressOf(flags.nic, address),
    routes: {
      status: () => reportStatus(flags, source, pool, station),
      activity: ([mac = '']) => reportActivity(pool.leases, mac),
      ...(flags.enableCacheDumpApi && { leases: () => dumpLeases(pool) }),
    },
  });
  log.info({ version: VERSION, name: flags.name, ippool: source.key }, 'started');

  const following = source.follow((version) => {
    pool.update(version);
    station.reconsider();
  }, signal);
  await Promise.all([following, flags.dryRun ? undefined : station.run(signal)]);
  timeServers.follow([], () => {});
  stopHttp();
}

/** Each source is loaded only if used, since either one's libraries cost megabytes. */
async function openSource(flags: AgentFlags, log: Logger): Promise<PoolSource> {
  const { ippoolRef, poolFile, stateDir } = flags;
  if (ippoolRef && poolFile) throw new InputError('give --ippool-ref or --pool-file, not both');
  if (poolFile) return new (await import('./sources/file.ts')).FileSource(poolFile, log);
  if (!ippoolRef) throw new InputError('no pool to serve: give --ippool-ref or --pool-file');

  const { connect } = await import('../shared/kube/client.ts');
  const { loadKubeconfig } = await import('../shared/kube/kubeconfig.ts');
  const { ApiSource } = await import('./sources/api.ts');
  const { Snapshot } = await import('./sources/snapshot.ts');
  const kubeconfig = loadKubeconfig({ path: flags.kubeconfig, context: flags.kubecontext });
  const snapshot = stateDir ? new Snapshot(stateDir, keyOf(ippoolRef), log) : undefined;
  return new ApiSource(connect(kubeconfig, `vm-dhcp-agent/${VERSION}`), ippoolRef, snapshot, log);
}

const DRY_RUN_PATIENCE_MS = 2_000;

/** A dry run is Ready whatever the pool's state, but gives the first read a moment to finish. */
function whyDryRunIsUnready({ freshness }: PoolSource): string | undefined {
  return freshness.isCurrent() || freshness.ageMs() > DRY_RUN_PATIENCE_MS ? undefined : 'starting';
}

function reportStatus(
  flags: AgentFlags,
  source: PoolSource,
  pool: ServedPool,
  station: Station,
): AgentStatus {
  const muted = station.conduct().silent ? 'a standby that has long been stale' : undefined;
  const reason = flags.dryRun ? 'this is a dry run' : (station.unready ?? muted);
  return {
    name: flags.name,
    ippool: source.key,
    role: station.role,
    current: source.freshness.isCurrent(),
    serving: reason === undefined,
    reason,
    leases: pool.leases.size,
  };
}

if (isMainThread) runProgram(agentProgram().action(run));
else void import('./sources/file-worker.ts').then(({ serveAsWorker }) => serveAsWorker());
