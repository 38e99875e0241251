import { isMainThread } from 'node:worker_threads';
import { InputError } from '../shared/errors.ts';
import { IPV6 } from '../shared/ipam/family.ts';
import { keyOf } from '../shared/kube/object.ts';
import { createLogger, type Logger } from '../shared/log.ts';
import { runProgram, stopSignal, VERSION } from '../shared/program.ts';
import { bootFeature } from './boot/feature.ts';
import { SERVER_PORT } from './dhcp4/protocol.ts';
import { Dhcp4Service } from './dhcp4/service.ts';
import { advertisementsFeature, dhcp6Feature } from './dhcp6/feature.ts';
import { dnsFeature } from './dns/feature.ts';
import { agentProgram, type AgentFlags } from './flags.ts';
import { Features } from './link/features.ts';
import { Link } from './link/link.ts';
import { ServedPool } from './pool/served-pool.ts';
import type { PoolSource } from './pool/source.ts';
import { TimeServers } from './pool/time-servers.ts';
import { Activity } from './status/activity.ts';
import { Findings } from './status/findings.ts';
import { GuestFindings } from './status/guest-findings.ts';
import { openHttpPort } from './status/http-port.ts';
import { LookAhead } from './survey/look-ahead.ts';
import { askFor } from './survey/neighbours.ts';
import { RouterWatch } from './survey/router.ts';
import { checkPrivileges } from './system/privileges.ts';

async function run(flags: AgentFlags): Promise<void> {
  const signal = stopSignal();
  const log = createLogger(flags);
  const source = await openSource(flags, log);
  if (!flags.dryRun) await checkPrivileges(SERVER_PORT);

  const timeServers = new TimeServers(log);
  const pool = new ServedPool(timeServers, log);
  const findings = new Findings();
  const activity = new Activity(pool, findings);
  const findings6 = new GuestFindings(IPV6);
  const leases6 = {
    get leases() {
      return pool.leases6;
    },
  };
  const ipv6 = { findings: findings6, activity: new Activity(leases6, findings6) };
  pool.onChange(() => [activity, ipv6.activity].forEach((each) => each.leasesChanged()));
  const dhcp4 = new Dhcp4Service({
    pool,
    source,
    activity,
    findings,
    log,
  });
  const isCurrent = () => source.freshness.isCurrent();
  const services = [
    dhcp4,
    new RouterWatch(pool, findings, log),
    new LookAhead({ pool, findings, isCurrent, askFor, log }),
  ];
  const features = new Features(
    [
      bootFeature({ pool, log }),
      dhcp6Feature({ pool, source, log, ...ipv6 }),
      advertisementsFeature({ pool, stateDir: flags.stateDir }),
      dnsFeature({ pool, log }),
    ],
    { ...flags, log },
  );
  const link = new Link({
    nic: flags.nic,
    name: flags.name,
    pool,
    source,
    services,
    features,
    log,
  });

  const parts = { source, pool, link, activity, findings, ipv6, features, dhcp4 };
  const stopHttp = await openHttpPort(flags, parts, log);
  log.info({ version: VERSION, name: flags.name, ippool: source.key }, 'started');

  const flaggedLevel = log.level;
  const following = source.follow((version) => {
    log.level = version?.spec?.agent?.debug && !flags.trace ? 'debug' : flaggedLevel;
    pool.update(version);
    link.poolChanged();
  }, signal);
  await Promise.all([following, flags.dryRun ? undefined : link.run(signal)]);
  timeServers.follow([], () => {});
  stopHttp();
}

/** Each source is loaded only if used, since either one's libraries cost megabytes. */
async function openSource(flags: AgentFlags, log: Logger): Promise<PoolSource> {
  const { ippoolRef, poolFile, stateDir } = flags;
  if (ippoolRef && poolFile) throw new InputError('give --ippool-ref or --pool-file, not both');
  if (poolFile) return (await import('./pool/file.ts')).FileSource.open(poolFile, log);
  if (!ippoolRef) throw new InputError('no pool to serve: give --ippool-ref or --pool-file');

  const { KubeClient } = await import('../shared/kube/client.ts');
  const { HttpTransport } = await import('../shared/kube/transport.ts');
  const { loadKubeconfig } = await import('../shared/kube/kubeconfig.ts');
  const { ApiSource } = await import('./pool/api.ts');
  const { Snapshot } = await import('./pool/snapshot.ts');
  const kubeconfig = loadKubeconfig({ path: flags.kubeconfig, context: flags.kubecontext });
  const snapshot = stateDir ? new Snapshot(stateDir, keyOf(ippoolRef), log) : undefined;
  const transport = new HttpTransport(kubeconfig, `vm-dhcp-agent/${VERSION}`);
  return new ApiSource(new KubeClient(transport), ippoolRef, snapshot, log);
}

if (isMainThread) runProgram(agentProgram().action(run));
else void import('./pool/file-worker.ts').then(({ serveAsWorker }) => serveAsWorker());
