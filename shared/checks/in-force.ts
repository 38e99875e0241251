// The subnet that guests are told of. Admission fails open, so an edit of it can be stored that would
// cut guests off. It therefore takes effect only once the controller has noted it in the ledger.
import type { IPPool, IPPoolSpec } from '../resources/ippool.ts';
import { checked } from './pool.ts';

const SUBNET_FIELDS = new Set<unknown>(['cidr', 'serverIP', 'router']);

/** Whether the spec's `cidr`, `serverIP` and `router` give way to those in the ledger. */
function isHeldBack(pool: IPPool): boolean {
  const noted = pool.status?.ipv4?.cidr;
  if (noted === undefined) return false;
  return (
    noted !== pool.spec?.ipv4Config?.cidr ||
    checked(pool).problems.some(({ field }) => SUBNET_FIELDS.has(field[1]))
  );
}

export function specInForce(pool: IPPool): IPPoolSpec | undefined {
  const { spec, status } = pool;
  if (!spec || !isHeldBack(pool)) return spec;
  const { cidr = '', serverIP, router } = status?.ipv4 ?? {};
  return { ...spec, ipv4Config: { ...spec.ipv4Config, cidr, serverIP, router } };
}
