// The one check of a NIC's own settings: for a VM's annotation, a config's entry and an agent alike.
// What is bad is left out, so that the pool's setting applies, and never costs an address.
import type { Subnet } from '../address.ts';
import { isHostname, LONGEST_HOSTNAME } from '../ipam/holders.ts';
import { memo } from '../memo.ts';
import type { Finding, PoolFault } from '../resources/conditions.ts';
import type { Config, NicDhcp } from '../resources/config.ts';
import type { IPPool } from '../resources/ippool.ts';
import { qualifyNetwork } from '../resources/names.ts';
import { quote } from '../text.ts';
import { readBoot } from './boot.ts';
import { storedBytes } from './limits.ts';
import { checked } from './pool.ts';
import { FieldCheck, newProblems, summarise, type Problem } from './problem.ts';
import {
  flag,
  listOf,
  mapOf,
  text,
  verified,
  wholeListOf,
  wholeNumber,
  type Reader,
} from './settings-shape.ts';
import {
  isHostname as fitsOption12,
  readDomain,
  readMtu,
  readOption,
  readRoute,
} from './settings.ts';

type Check = FieldCheck<PoolFault>;
type Item<Name extends 'routes' | 'options'> = NonNullable<NicDhcp[Name]>[number];
type BootSpec = NonNullable<NicDhcp['boot']>;

/** Enough for the longest script beside all that a reply can carry. */
const MOST_NIC_BYTES = 96 * 1024;
const MOST_SERVERS = 8;
const PROBLEMS_SHOWN = 5;

const address = verified(text, (check, value) => check.address(value));
const domain = verified(text, readDomain);

const servers = verified(listOf(address), (check, { length }) =>
  length > MOST_SERVERS ? check.refuse(`has ${length} entries; the most is ${MOST_SERVERS}`) : true,
);

export const readHostname = verified(text, (check, name) =>
  fitsOption12(name) ? name : check.refuse(`${quote(name)} is not a host name`),
);

/** A config's own `hostname`, which goes into the ledger in place of the VM's name. */
export function checkVmHostname(name: string | undefined): Problem<PoolFault>[] {
  if (!name || isHostname(name)) return [];
  const message = `${quote(name)} is not a host name of up to ${LONGEST_HOSTNAME} letters, digits, dots and hyphens`;
  return [{ field: ['hostname'], code: 'InvalidOption', message, severity: 'error' }];
}

const routeFields = mapOf<Item<'routes'>>({ destination: text, gateway: text });

function route(subnet: Subnet | undefined): Reader<Item<'routes'>> {
  return (check, value) => {
    const { destination, gateway } = routeFields(check, value) ?? {};
    if (!destination || !gateway) return check.refuse('needs a destination and a gateway');
    return readRoute(check, { destination, gateway }, subnet) && { destination, gateway };
  };
}

const optionFields = mapOf<Item<'options'>>({
  code: wholeNumber,
  text,
  ips: wholeListOf(address),
  hex: text,
});

const options: Reader<Item<'options'>[]> = (outer, list) => {
  const seen = new Set<number>();
  return listOf((check, value) => {
    const { code, ...rest } = optionFields(check, value) ?? {};
    if (code === undefined) return check.refuse('needs a code');
    return readOption(check, { code, ...rest }, seen) && { code, ...rest };
  })(outer, list);
};

const bootFields = mapOf<BootSpec>({
  nextServer: text,
  bios: text,
  uefi: text,
  uefiArm64: text,
  uefiHttp: text,
  uefiArm64Http: text,
  default: text,
  ipxe: text,
  script: text,
});

const boot: Reader<BootSpec> = (check, value) => {
  const given = bootFields(check, value);
  if (!given) return undefined;
  const accepted = new Map(Object.entries(readBoot(check, given)));
  const filled = Object.entries(given).filter(([, field]) => field !== '');
  const good = filled.filter(([name]) => accepted.get(name) !== undefined);
  return good.length > 0 || filled.length === 0 ? Object.fromEntries(good) : undefined;
};

const nicFields = (subnet: Subnet | undefined) =>
  mapOf<NicDhcp>({
    defaultRoute: flag,
    hostname: readHostname,
    dns: servers,
    domainName: (check, value) => (value === '' ? value : domain(check, value)),
    domainSearch: listOf(domain),
    // No host names, so that no tenant can make an agent resolve one.
    ntp: servers,
    leaseTime: wholeNumber,
    mtu: verified(wholeNumber, readMtu),
    routes: listOf(route(subnet)),
    boot,
    options,
  });

const anywhere = nicFields(undefined);
const onSubnet = memo((subnet: Subnet) => nicFields(subnet));

/**
 * The good part of `value`, with its fields in one order. Gateways must be on the `subnet`, if one
 * is given.
 */
export function readNicFields(check: Check, value: unknown, subnet?: Subnet): NicDhcp {
  return (subnet ? onSubnet(subnet) : anywhere)(check, value) ?? {};
}

/** The same, within the limit on what is stored; undefined if that sets nothing. */
export function readNicDhcp(check: Check, value: unknown, subnet?: Subnet): NicDhcp | undefined {
  let room = MOST_NIC_BYTES;
  const fitting: [string, unknown][] = [];
  for (const [name, field] of Object.entries(readNicFields(check, value, subnet))) {
    const bytes = storedBytes(field);
    if (bytes > room) {
      check.at(name).refuse(`takes this NIC's settings over ${MOST_NIC_BYTES} bytes`);
    } else {
      room -= bytes;
      fitting.push([name, field]);
    }
  }
  return fitting.length > 0 ? Object.fromEntries(fitting) : undefined;
}

type PoolLookup = (network: string) => IPPool | undefined;

/** What is wrong in itself is an error. What does not suit the network's pool is a warning. */
export function checkNicSettings(
  { metadata, spec }: Config,
  poolOf: PoolLookup,
): Problem<PoolFault>[] {
  const problems = checkVmHostname(spec?.hostname);
  for (const [index, { dhcp, networkName }] of (spec?.networkConfigs ?? []).entries()) {
    if (!dhcp) continue;
    const problemsOn = (subnet?: Subnet) => {
      const found: Problem<PoolFault>[] = [];
      const field = ['networkConfigs', index, 'dhcp'];
      readNicDhcp(new FieldCheck(found, 'InvalidOption', field), dhcp, subnet);
      return found;
    };
    const own = problemsOn();
    const pool = poolOf(qualifyNetwork(networkName, metadata.namespace));
    const subnet = dhcp.routes && pool && checked(pool).server?.subnet;
    const unsuited = subnet ? newProblems(problemsOn(subnet), own) : [];
    problems.push(...own, ...unsuited.map((each) => ({ ...each, severity: 'warning' as const })));
  }
  return problems;
}

/** Problems with settings, as one Event gives them. `where` opens its message. */
export function findingsOf(problems: Problem[], where = ''): Finding<'InvalidOption'>[] {
  if (problems.length === 0) return [];
  const message = `${where}${summarise(problems, PROBLEMS_SHOWN)}; the other settings apply`;
  return [{ reason: 'InvalidOption', message }];
}

export function nicSettingsFindings(config: Config, poolOf: PoolLookup): Finding[] {
  return findingsOf(checkNicSettings(config, poolOf));
}
