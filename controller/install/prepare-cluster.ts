// `prepare-cluster` does the steps of an install or upgrade that Helm cannot. It is safe to repeat.
import type { Command } from 'commander';
import { sleep } from '../../shared/clock.ts';
import { InputError } from '../../shared/errors.ts';
import { connect, pathOf, unlessNotFound, type KubeClient } from '../../shared/kube/client.ts';
import { CRDS, resource, type Crd } from '../../shared/kube/kinds.ts';
import { loadKubeconfig } from '../../shared/kube/kubeconfig.ts';
import { createLogger, type Logger } from '../../shared/log.ts';
import { VERSION, type ServerFlags } from '../../shared/program.ts';
import { customResourceDefinitions } from '../../shared/resources/crd.ts';

const WEBHOOK_CONFIGURATIONS = ['Validating', 'Mutating'].map((type) =>
  resource('admissionregistration.k8s.io/v1', `${type}WebhookConfiguration`),
);

const ESTABLISH_TIMEOUT_MS = 60_000;

/** `program` supplies `--kubeconfig` and `--kubecontext`, and must have no required option. */
export function addInstallCommands(program: Command): void {
  program
    .command('prepare-cluster')
    .description("apply the CRDs and remove the Go controller's webhook configurations")
    .option(
      '--go-webhook <name>',
      'the name of those configurations',
      'harvester-vm-dhcp-controller-webhook',
    )
    .action(async (_own, command: Command) => {
      const flags = command.optsWithGlobals<ServerFlags & { goWebhook: string }>();
      const log = createLogger(flags);
      const config = loadKubeconfig({ path: flags.kubeconfig, context: flags.kubecontext });
      const client = connect(config, `vm-dhcp-controller/${VERSION}`);
      await applyCrds(client, log);
      await removeGoWebhooks(client, flags.goWebhook, log);
    });
}

async function applyCrds(client: KubeClient, log: Logger): Promise<void> {
  for (const crd of customResourceDefinitions()) {
    // `spec.versions` is an atomic list, so a forced apply leaves none of the old schema behind.
    await client.request({
      method: 'PATCH',
      path: pathOf(CRDS, crd.metadata),
      query: { fieldManager: 'vm-dhcp-controller', force: true },
      contentType: 'application/apply-patch+yaml',
      body: crd,
    });
    await untilEstablished(client, crd);
    log.info(`applied CRD ${crd.metadata.name}`);
  }
}

async function untilEstablished(client: KubeClient, { metadata }: Crd): Promise<void> {
  const deadline = performance.now() + ESTABLISH_TIMEOUT_MS;
  for (;;) {
    const conditions = (await client.get(CRDS, metadata))?.status?.conditions ?? [];
    if (conditions.some(({ type, status }) => type === 'Established' && status === 'True')) return;
    if (performance.now() > deadline) {
      const why = conditions.find(({ status }) => status === 'False')?.message ?? 'timed out';
      throw new InputError(`the API server does not serve CRD ${metadata.name}: ${why}`);
    }
    await sleep(200);
  }
}

/**
 * The Go webhook registers itself, so Helm does not remove its configurations. One has
 * `failurePolicy: Fail`, and would refuse writes to pools and configs once its pod is gone.
 */
async function removeGoWebhooks(client: KubeClient, name: string, log: Logger): Promise<void> {
  for (const kind of WEBHOOK_CONFIGURATIONS) {
    const removed = await client
      .request({ method: 'DELETE', path: pathOf(kind, { name }) })
      .catch(unlessNotFound);
    if (removed) log.info(`removed the Go controller's ${kind.kind} ${name}`);
  }
}
