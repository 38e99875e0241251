// From an address or a MAC to the VM that has it; or, if none does, what the pools know of it.
import { formatIpv4, inSubnet, parseIpv4, parseMac, parseSubnet } from '../../shared/address.ts';
import type { Ipv4, Mac } from '../../shared/address.ts';
import { checked } from '../../shared/checks/pool.ts';
import { InputError } from '../../shared/errors.ts';
import { claimsOf, type Claim } from '../../shared/ipam/claims.ts';
import { ledgerOf } from '../../shared/ipam/ledger.ts';
import { keyOf } from '../../shared/kube/object.ts';
import { CONFIGS } from '../../shared/resources/config.ts';
import { IPPOOLS, type IPPool } from '../../shared/resources/ippool.ts';
import { readFleet } from '../agents.ts';
import { notInstalled } from '../pools.ts';
import { listVisible, type Session } from '../session.ts';
import { age } from '../terminal.ts';
import { unknownMacsOf } from '../unknown-macs.ts';
import type { Device } from './device.ts';
import { broken, type Step } from './step.ts';

/**
 * A VM's name, a host that has only a reservation, or why there is neither. Text that is neither an
 * address nor a MAC is a name already.
 */
export async function resolveVm(session: Session, text: string): Promise<string | Device | Step> {
  const sought = parseIpv4(text) ?? parseMac(text);
  if (sought === undefined) return text;
  const { client, namespace } = session;
  const { items } = await listVisible(client, CONFIGS, [namespace]).catch(notInstalled);
  const claims = items.flatMap((config) => claimsOf(config));

  // Whoever has it comes before whoever asks for it, and this namespace before the others.
  const having = claims.filter((claim) => has(claim, sought));
  const found = having.length > 0 ? having : claims.filter((claim) => asksFor(claim, sought));
  const local = found.filter(({ config }) => config.metadata.namespace === namespace);
  const [vm, ...others] = new Set((local.length > 0 ? local : found).map((claim) => claim.vm));
  if (others.length > 0) {
    throw new InputError(
      `${text} belongs to several VMs; name one of ${[vm, ...others].join(', ')}`,
    );
  }
  if (vm) return vm;

  const pools = (await listVisible(client, IPPOOLS, [namespace])).items;
  const reserved = pools.flatMap((pool) => {
    const { byAddress, byMac } = checked(pool).reservations;
    const reservation = typeof sought === 'number' ? byAddress.get(sought) : byMac.get(sought);
    return reservation ? { pool, reservation } : [];
  });
  const device = reserved.find(({ reservation }) => reservation.mac);
  if (device) return device;
  return typeof sought === 'number'
    ? strayAddress(sought, pools)
    : strayMac(session, sought, pools);
}

function has({ shown, shownMac, entry }: Claim, sought: Ipv4 | Mac): boolean {
  const former = entry?.formerIPAddresses?.map(parseIpv4) ?? [];
  return shown !== undefined && [shown, shownMac, ...former].includes(sought);
}

const asksFor = ({ mac, pin = '', entry }: Claim, sought: Ipv4 | Mac) =>
  mac === sought || parseIpv4(entry?.reservedIPAddress ?? pin) === sought;

function strayAddress(ip: Ipv4, pools: IPPool[]): Step {
  const standings = pools.flatMap((pool) => {
    const subnet = parseSubnet(pool.spec?.ipv4Config?.cidr ?? '');
    if (!subnet || !inSubnet(subnet, ip)) return [];
    const { holds, macAt } = ledgerOf(pool);
    const holder = holds.get(ip)?.vm ?? macAt.get(ip);
    const standing = holder ? `is held by ${holder}` : checked(pool).plan?.whyNot(ip);
    return `it ${standing ?? 'is free'} in IPPool ${keyOf(pool.metadata)}`;
  });
  const known = standings.join('; ') || "it is in no pool's subnet";
  const message = `no VM that you can see has ${formatIpv4(ip)}: ${known}`;
  return broken('VM', 'NoSuchAddress', message, 'if a host uses it, find its MAC with arping');
}

async function strayMac({ client }: Session, mac: Mac, pools: IPPool[]): Promise<Step> {
  const fleet = await readFleet(client, pools);
  const sightings = pools.map(async (pool) => {
    const name = `IPPool ${keyOf(pool.metadata)}`;
    if (pool.status?.agentMacs?.includes(mac)) return `; it is an agent of ${name}`;
    const held = ledgerOf(pool).addressOf.get(mac);
    if (held !== undefined) return `; it holds ${formatIpv4(held)} in ${name}`;
    const heard = (await unknownMacsOf(client, fleet, pool)).macs.find((it) => it.mac === mac);
    return heard ? `; it sent ${name} a ${heard.asked} ${age(heard.time)} ago` : '';
  });
  const message = `no VM that you can see has MAC ${mac}${(await Promise.all(sightings)).join('')}`;
  const fix = "if it is a guest's, have the guest use its interface's own MAC";
  return broken('VM', 'NoSuchMac', message, fix);
}
