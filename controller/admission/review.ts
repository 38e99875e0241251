// AdmissionReview (admission.k8s.io/v1) in and out, and which check each request gets.
import * as z from 'zod';
import type { Subnet } from '../../shared/address.ts';
import { describeProblem, isError, summarise, type Problem } from '../../shared/checks/problem.ts';
import { messageOf } from '../../shared/errors.ts';
import type { KubeClient } from '../../shared/kube/client.ts';
import { keyOf } from '../../shared/kube/object.ts';
import type { Logger } from '../../shared/log.ts';
import { configSpecSchema } from '../../shared/resources/config-schema.ts';
import { CONFIGS } from '../../shared/resources/config.ts';
import { ipPoolSpecSchema, ipPoolStatusSchema } from '../../shared/resources/ippool-schema.ts';
import { IPPOOLS } from '../../shared/resources/ippool.ts';
import { admitConfig } from './config.ts';
import { admitPool, admitPoolDeletion, defaultsFor } from './pool.ts';

const requestSchema = z.object({
  uid: z.string(),
  kind: z.object({ kind: z.string() }),
  operation: z.string(),
  object: z.unknown().optional(),
  oldObject: z.unknown().optional(),
});
export type Request = z.infer<typeof requestSchema>;

export interface Decision {
  allowed: boolean;
  status?: { code: number; message: string };
  warnings?: string[];
  patchType?: 'JSONPatch';
  patch?: string;
}

export interface Context {
  client: KubeClient;
  serviceCidr: Subnet;
  log: Logger;
}

const metadata = z.object({
  name: z.string().default(''),
  namespace: z.string().optional(),
  deletionTimestamp: z.string().optional(),
  labels: z.record(z.string(), z.string()).optional(),
});
const poolSchema = z.object({
  metadata,
  spec: ipPoolSpecSchema.optional(),
  status: ipPoolStatusSchema.pick({ ipv4: true }).optional(),
});
const configSchema = z.object({ metadata, spec: configSpecSchema.optional() });

const MOST_PROBLEMS_SHOWN = 10;

export function parseReview(body: string): Request | undefined {
  try {
    return z.object({ request: requestSchema }).parse(JSON.parse(body)).request;
  } catch {
    return undefined;
  }
}

export function reviewOf({ uid }: Request, decision: Decision): object {
  const response = { uid, ...decision };
  return { apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', response };
}

/** Never refuses: the CRD's own rules run next, and say what is wrong with a misshapen pool. */
export function mutate(request: Request): Decision {
  const pool = poolSchema.safeParse(request.object).data;
  if (request.kind.kind !== IPPOOLS.kind || !pool) return { allowed: true };
  const value = defaultsFor(pool, poolSchema.safeParse(request.oldObject).data);
  if (!value) return { allowed: true };
  const patch = JSON.stringify([{ op: 'replace', path: '/spec/ipv4Config', value }]);
  return { allowed: true, patchType: 'JSONPatch', patch: Buffer.from(patch).toString('base64') };
}

/** A check that cannot be made lets the request through, as an outage of the webhook would. */
export async function validate(request: Request, context: Context): Promise<Decision> {
  try {
    const problems = await check(request, context);
    const errors = problems.filter(isError);
    if (errors.length === 0) return { allowed: true, warnings: problems.map(describeProblem) };
    const object = z.object({ metadata }).parse(request.object ?? request.oldObject);
    const name = `${request.kind.kind} ${keyOf(object.metadata)}`;
    return {
      allowed: false,
      status: { code: 400, message: `${name}: ${summarise(errors, MOST_PROBLEMS_SHOWN)}` },
    };
  } catch (error) {
    const cause = error instanceof z.ZodError ? 'its fields are not as expected' : messageOf(error);
    const warning = `vm-dhcp could not check this ${request.kind.kind}: ${cause}`;
    context.log.warn(warning);
    return { allowed: true, warnings: [warning] };
  }
}

async function check(request: Request, { client, serviceCidr }: Context): Promise<Problem[]> {
  const { kind, operation, object, oldObject } = request;
  if (kind.kind === IPPOOLS.kind) {
    return operation === 'DELETE'
      ? admitPoolDeletion(poolSchema.parse(oldObject), client)
      : admitPool(poolSchema.parse(object), stored(poolSchema, oldObject), client, serviceCidr);
  }
  if (kind.kind === CONFIGS.kind && operation !== 'DELETE') {
    return admitConfig(configSchema.parse(object), stored(configSchema, oldObject), client);
  }
  return [];
}

function stored<T>(schema: z.ZodType<T>, oldObject: unknown): T | undefined {
  return oldObject ? schema.parse(oldObject) : undefined;
}
