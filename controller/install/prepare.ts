// What an install or upgrade needs and Helm does not do. Every step can be repeated.
import { sleep } from '../../shared/clock.ts';
import { InputError } from '../../shared/errors.ts';
import { pathOf, unlessNotFound, type KubeClient } from '../../shared/kube/client.ts';
import { CRDS, resource, type Crd } from '../../shared/kube/kinds.ts';
import type { Logger } from '../../shared/log.ts';
import { customResourceDefinitions } from '../../shared/resources/crd.ts';

const WEBHOOK_CONFIGURATIONS = ['Validating', 'Mutating'].map((type) =>
  resource('admissionregistration.k8s.io/v1', `${type}WebhookConfiguration`),
);

const ESTABLISH_TIMEOUT_MS = 60_000;

export async function applyCrds(client: KubeClient, log: Logger): Promise<void> {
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
export async function removeGoWebhooks(
  client: KubeClient,
  name: string,
  log: Logger,
): Promise<void> {
  for (const kind of WEBHOOK_CONFIGURATIONS) {
    const removed = await client
      .request({ method: 'DELETE', path: pathOf(kind, { name }) })
      .catch(unlessNotFound);
    if (removed) log.info(`removed the Go controller's ${kind.kind} ${name}`);
  }
}
