// The one check of a config, for admission and the reconcilers alike.
import { formatIpv4, parseMac } from '../address.ts';
import { claimsOf } from '../ipam/claims.ts';
import { keyOf } from '../kube/object.ts';
import type { ConfigFault } from '../resources/conditions.ts';
import type { Config } from '../resources/config.ts';
import { networksOf, type IPPool } from '../resources/ippool.ts';
import { qualifyNetwork } from '../resources/names.ts';
import { quote } from '../text.ts';
import { checked } from './pool.ts';
import { FieldCheck, type Problem } from './problem.ts';

/** What there is on one network. */
export interface NetworkContext {
  exists: boolean;
  pool: IPPool | undefined;
}

/** What the config alone shows to be wrong. An entry with such a problem claims no address. */
export function checkConfig({ metadata, spec }: Config): Problem<ConfigFault>[] {
  const problems: Problem<ConfigFault>[] = [];
  const seen = new Set<string>();
  for (const [index, entry] of (spec?.networkConfigs ?? []).entries()) {
    const check = (code: ConfigFault, field: string) =>
      new FieldCheck(problems, code, ['networkConfigs', index, field]);
    const { networkName, interface: name, macAddress = '' } = entry;
    const mac = parseMac(macAddress);
    const nic = `${qualifyNetwork(networkName, metadata.namespace)} ${name ?? mac}`;
    if (!networkName) {
      check('NoPool', 'networkName').refuse('is empty');
    } else if (!name && !macAddress) {
      check('InvalidMac', 'macAddress').refuse('is missing; give it, or the interface of a VM');
    } else if (macAddress && !mac) {
      check('InvalidMac', 'macAddress').refuse(`${quote(macAddress)} is not a MAC address`);
    } else if (seen.has(nic)) {
      check('DuplicateMac', name ? 'interface' : 'macAddress').refuse(
        `${name ?? mac} is given twice`,
      );
    }
    seen.add(nic);
  }
  return problems;
}

/** Checks the entries on these networks. The allocator reports the same of a stored config. */
export function checkConfigInCluster(
  config: Config,
  networks: ReadonlyMap<string, NetworkContext>,
): Problem<ConfigFault>[] {
  const problems: Problem<ConfigFault>[] = [];
  const { metadata, spec } = config;
  for (const [index, { networkName, ipAddress }] of (spec?.networkConfigs ?? []).entries()) {
    const network = qualifyNetwork(networkName, metadata.namespace);
    const context = networks.get(network);
    if (!context) continue;
    const { exists, pool } = context;

    const name = new FieldCheck(problems, 'NoPool', ['networkConfigs', index, 'networkName']);
    if (!exists) {
      name.warn(
        `${quote(network)}: there is no such NetworkAttachmentDefinition, so this NIC will wait`,
      );
    } else if (!pool) {
      name.warn(`${quote(network)} has no IPPool yet, so this NIC will wait`);
    }

    const check = new FieldCheck(problems, 'InvalidPin', ['networkConfigs', index, 'ipAddress']);
    const pin = ipAddress ? check.address(ipAddress) : undefined;
    const plan = pool && checked(pool).plan;
    if (!pool || !plan) continue;
    const where = `IPPool ${keyOf(pool.metadata)}`;
    const claim = claimsOf(config).find(({ position }) => position === index);
    const reservations = plan.reservations.match(
      claimsOf(config).filter((each) => networksOf(pool).includes(each.network)),
      ({ mac }) => ({ mac, address: undefined }),
    );
    const reservation = claim && reservations.get(claim);
    const { namespace = 'default' } = metadata;
    if (!reservation?.vm && pool.spec?.allowedNamespaces?.includes(namespace) === false) {
      new FieldCheck(problems, 'NamespaceNotAllowed', [
        'networkConfigs',
        index,
        'networkName',
      ]).warn(
        `${quote(network)}: ${where} does not have namespace ${namespace} in allowedNamespaces, so this NIC will wait`,
      );
    }
    if (pin === undefined || pin === reservation?.address) continue;
    const why = plan.whyNot(pin);
    if (reservation) {
      const reserved = formatIpv4(reservation.address);
      check.warn(`${ipAddress} has no effect: ${where} reserves ${reserved} for this NIC`);
    } else if (why) {
      check.refuse(`${ipAddress} ${why} in ${where}`);
    }
  }
  return problems;
}
