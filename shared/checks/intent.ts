// What works as written, and is probably not what was meant. Only admission mentions it.
import { formatIpv4 } from '../address.ts';
import { canonical, FAMILIES, type Address, type Family } from '../ipam/family.ts';
import { ledgerOf } from '../ipam/ledger.ts';
import type { Network } from '../resources/foreign.ts';
import { networkOf, type IPPool } from '../resources/ippool.ts';
import { cniOf, gatewayOf } from '../resources/networks.ts';
import { quote } from '../text.ts';
import type { Boot } from '../resources/dhcp-options/boot.ts';
import { boundsForRanges } from './defaults.ts';
import { doubtDnsServer } from './dns-server.ts';
import { holderName, type VmFinder } from './pool-edit.ts';
import { checked, checkedFamily } from './pool.ts';
import { FieldCheck, type Problem } from './problem.ts';
import { overlaps } from './subnet.ts';

type Check = FieldCheck<'Doubtful'>;

const USUAL_MTU = 1500;
const SHORTEST_USUAL_LEASE = 60;
/** Those that iPXE and UEFI firmware can load a file with. */
const BOOT_URL = /^((https?|tftp|mtftp|ftp|nfs):\/\/.|(file|iscsi|aoe):)/i;

export function checkIntent(pool: IPPool, network: Network | undefined): Problem<'Doubtful'>[] {
  const problems: Problem<'Doubtful'>[] = [];
  const check = new FieldCheck(problems, 'Doubtful', ['ipv4Config']);
  const { server, settings, settings6 } = checked(pool);
  const linkMtu = network && (cniOf(network).mtu ?? USUAL_MTU);
  if (settings?.mtu && linkMtu && settings.mtu > linkMtu) {
    check
      .at('mtu')
      .warn(
        `${settings.mtu} is above the ${linkMtu} of network ${networkOf(pool)}, so guests' large packets will be dropped`,
      );
  }
  for (const { code, value } of settings?.options ?? []) {
    if (value.length === 0)
      check
        .at('options')
        .warn(`has code ${code} with no value; some clients then drop the whole reply`);
  }
  if (server && server.serverIP === gatewayOf(network)) {
    check
      .at('serverIP')
      .warn(
        `${formatIpv4(server.serverIP)} is the gateway of network ${networkOf(pool)}; choose another`,
      );
  }
  if (settings) doubtLease(check.at('leaseTime'), settings.leaseTime);
  if (settings?.boot) doubtBoot(check.at('boot'), settings.boot);

  const check6 = new FieldCheck(problems, 'Doubtful', ['ipv6Config']);
  if (settings6) doubtLease(check6.at('leaseTime'), settings6.leaseSeconds);
  if (settings6?.advertise && network && isUntagged(network)) {
    check6
      .at('advertise')
      .warn(
        `is set on the untagged network ${networkOf(pool)}, where older bridge plugins pass the advertisements to the guests of every VLAN; use a tagged network, or have your router advertise`,
      );
  }
  for (const family of FAMILIES) {
    doubtRanges(new FieldCheck(problems, 'Doubtful', [family.configField, 'pool']), pool, family);
  }
  doubtDnsServer(new FieldCheck(problems, 'Doubtful', ['dnsServer']), pool.spec ?? {});
  if (pool.spec?.allowedNamespaces?.length === 0) {
    new FieldCheck(problems, 'Doubtful', ['allowedNamespaces']).warn(
      'is empty, which allows none; leave it out to allow all',
    );
  }
  return problems;
}

function isUntagged(network: Network): boolean {
  const { type, bridge, vlan } = cniOf(network);
  return (type === 'bridge' || bridge !== undefined) && vlan === 0;
}

function doubtLease(check: Check, leaseSeconds: number): void {
  if (leaseSeconds >= SHORTEST_USUAL_LEASE) return;
  check.warn(
    `${leaseSeconds} is in seconds; with under ${SHORTEST_USUAL_LEASE}, guests renew all the time and lose their addresses in the briefest outage`,
  );
}

function doubtBoot(check: Check, boot: Boot): void {
  if (boot.script && boot.ipxe) check.at('ipxe').warn('is ignored, since script is set');
  for (const firmware of ['bios', 'uefi', 'uefiArm64', 'ipxe'] as const) {
    const file = boot[firmware];
    if (!file || BOOT_URL.test(file)) continue;
    if (/^[a-z][a-z0-9+.-]*:?\/\/|^[a-z][a-z0-9+.-]*:\//i.test(file)) {
      check.at(firmware).warn(`${quote(file)} looks like a misspelt URL, such as http://HOST/FILE`);
    } else if (boot.nextServer === undefined) {
      check
        .at(firmware)
        .warn(`${quote(file)} has no server to come from; set boot.nextServer to the TFTP server`);
    }
  }
}

function doubtRanges(check: Check, pool: IPPool, family: Family<Address>): void {
  const config = pool.spec?.[family.configField];
  const { prefix } = checkedFamily(pool, family);
  if (!config || !prefix) return;
  check.at('exclude').each(config.pool?.exclude, (item, text) => {
    const range = family.parseRange(text);
    if (range && !overlaps(range, prefix))
      item.warn(`${text} is outside cidr ${config.cidr}, so it excludes nothing`);
  });
  const bounds = boundsForRanges(config);
  for (const field of ['start', 'end'] as const) {
    const given = config.pool?.[field];
    if (bounds && given && canonical(family, given) !== canonical(family, bounds[field] ?? ''))
      check.at(field).warn(`${given} is ignored, since pool.ranges is set; remove it`);
  }
}

/** The reservations that will wait, because `stored` has given their address to another. */
export function checkWaiting(pool: IPPool, stored: IPPool, vmAt: VmFinder): Problem<'Doubtful'>[] {
  const problems: Problem<'Doubtful'>[] = [];
  for (const family of FAMILIES) {
    const check = new FieldCheck(problems, 'Doubtful', [family.configField, 'reservations']);
    const { byAddress } = checkedFamily(pool, family).reservations;
    const [before, ledger] = [checkedFamily(stored, family).reservations, ledgerOf(stored, family)];
    for (const ip of byAddress.size > 0 ? ledger.leases.keys() : []) {
      const reservation = byAddress.get(ip);
      if (!reservation) continue;
      const [mac, vm] = [ledger.leases.get(ip)?.mac, vmAt(stored, ip)];
      const isOwn = reservation.vm ? reservation.vm === vm : reservation.mac === mac;
      const isFreed = !vm && before.byAddress.get(ip)?.mac === mac;
      if (isOwn || isFreed) continue;
      const holder = holderName(stored, ip, vm);
      check.warn(`has ${family.format(ip)}, which ${holder} holds; it waits until that is free`);
    }
  }
  return problems;
}
