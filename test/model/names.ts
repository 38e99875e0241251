import { CONFIGS } from '../../shared/resources/config.ts';
import { INSTANCES, NETWORKS, VIRTUAL_MACHINES } from '../../shared/resources/foreign.ts';
import { IPPOOLS } from '../../shared/resources/ippool.ts';

export const KINDS = [IPPOOLS, CONFIGS, NETWORKS, VIRTUAL_MACHINES, INSTANCES].map(
  ({ plural }) => plural,
);
export const [POOLS, CONFS, NETS, VMS, VMIS] = KINDS;

export const [POOL, NET] = ['default/pool', 'default/net'];
/** The pool's additional network. */
export const TWIN = 'default/twin';
export const isServed = (network) => network === NET || network === TWIN;
export const ip = (host) => `10.0.0.${host}`;
export const FIRST = 10;
/** The broadcast address. */
export const INVALID_END = 255;
