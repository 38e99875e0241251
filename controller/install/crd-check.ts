import { messageOf } from '../../shared/errors.ts';
import type { KubeClient } from '../../shared/kube/client.ts';
import { CRDS, type Crd } from '../../shared/kube/kinds.ts';
import type { Logger } from '../../shared/log.ts';
import { customResourceDefinitions } from '../../shared/resources/crd.ts';

const WAY_OUT = 'run `vm-dhcp-controller prepare-cluster`, or `helm upgrade` with hooks on';

/** True if a CRD is missing, or would drop fields that this version uses. Never rejects. */
export async function warnIfCrdsAreOld(client: KubeClient, log: Logger): Promise<boolean> {
  const faults = await Promise.all(
    customResourceDefinitions().map(async (wanted) => {
      const { name } = wanted.metadata;
      try {
        const installed = await client.get(CRDS, { name });
        if (!installed) return `CRD ${name} is not installed`;
        const missing = missingFields(installed, wanted).join(', ');
        return missing && `CRD ${name} is too old: the API server drops ${missing}`;
      } catch (error) {
        log.warn(`cannot tell whether CRD ${name} is up to date: ${messageOf(error)}`);
        return '';
      }
    }),
  );
  for (const fault of faults) if (fault) log.warn(`${fault}; ${WAY_OUT}`);
  return faults.some(Boolean);
}

/** Compares fields and not versions, so that a newer CRD passes too. */
export function missingFields(installed: Crd, wanted: Crd): string[] {
  return wanted.spec.versions.flatMap(({ name, schema }) => {
    const stored = installed.spec.versions.find((version) => version.name === name);
    return missingUnder('', stored?.schema?.openAPIV3Schema, schema?.openAPIV3Schema);
  });
}

interface Schema {
  properties?: Record<string, Schema>;
  items?: Schema;
}

function missingUnder(path: string, have: Schema = {}, want: Schema = {}): string[] {
  if (want.items) return missingUnder(path, have.items, want.items);
  return Object.entries(want.properties ?? {}).flatMap(([name, schema]) => {
    const stored = have.properties?.[name];
    return stored ? missingUnder(`${path}${name}.`, stored, schema) : [path + name];
  });
}
