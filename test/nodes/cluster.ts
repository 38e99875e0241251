// One cluster serves the whole suite: its files share a process, and the sandbox ends it.
import { beforeEach } from 'vitest';
import { Lab } from '../../lab/index.ts';
import { startCluster, type Cluster } from '../../lab/nodes/cluster.ts';

const lab = new Lab();
let started: Promise<Cluster> | undefined;

async function start(): Promise<Cluster> {
  try {
    const cluster = await startCluster(lab);
    await cluster.installChart();
    return cluster;
  } catch (error) {
    console.error(await lab.report());
    throw error;
  }
}

/** The cluster with the chart installed, every node well, and no pool or VM. */
export async function cleanCluster(): Promise<Cluster> {
  const cluster = await (started ??= start());
  await cluster.reset();
  return cluster;
}

/** Frees the machine for a file that starts a cluster of its own. */
export function endCluster(): Promise<void> {
  started = undefined;
  return lab.close();
}

export function reportClusterOnFailure(): void {
  beforeEach((context) => context.onTestFailed(async () => console.error(await lab.report())));
}
