import * as z from 'zod';
import { ipPoolSpecSchema, ipPoolStatusSchema } from '../../shared/resources/ippool-schema.ts';
import { parseKnown } from '../../shared/resources/parse.ts';
import { formatPath, valueAt } from './document.ts';

const snapshotSchema = z.object({
  ippool: z.string(),
  spec: ipPoolSpecSchema.optional(),
  status: ipPoolStatusSchema.optional(),
});

/** Throws if the text is damaged, or is in another version of the format. */
export function parseSnapshot(text: string, version: number): z.infer<typeof snapshotSchema> {
  const data: unknown = JSON.parse(text);
  if (valueAt(data, ['version']) !== version) throw new Error(`it is not of version ${version}`);
  // An agent that is held on an old image sees fields that only the newer CRD knows.
  const result = parseKnown(snapshotSchema, data);
  if (result.success) return result.data;
  const [issue] = result.error.issues;
  throw new Error(`${formatPath(issue?.path ?? [])}: ${issue?.message}`);
}
