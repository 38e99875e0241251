// What works as written, and is probably not what was meant. Only admission mentions it.
import { formatIpv4 } from '../address.ts';
import { IPV4 } from '../ipam/family.ts';
import { heldAddresses, ledgerOf } from '../ipam/ledger.ts';
import type { Network } from '../resources/foreign.ts';
import { networkOf, type IPPool } from '../resources/ippool.ts';
import { cniOf, gatewayOf } from '../resources/networks.ts';
import { quote } from '../text.ts';
import { boundsForRanges } from './defaults.ts';
import { holderName, type VmFinder } from './pool-edit.ts';
import { checked } from './pool.ts';
import { FieldCheck, type Problem } from './problem.ts';
import type { Boot } from './settings.ts';

type Check = FieldCheck<'Doubtful'>;

const USUAL_MTU = 1500;
const SHORTEST_USUAL_LEASE = 60;
/** Those that iPXE and UEFI firmware can load a file with. */
const BOOT_URL = /^((https?|tftp|mtftp|ftp|nfs):\/\/.|(file|iscsi|aoe):)/i;

export function checkIntent(pool: IPPool, network: Network | undefined): Problem<'Doubtful'>[] {
  const problems: Problem<'Doubtful'>[] = [];
  const check = new FieldCheck(problems, 'Doubtful', ['ipv4Config']);
  const { server, settings } = checked(pool);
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
  if (settings && settings.leaseSeconds < SHORTEST_USUAL_LEASE) {
    check
      .at('leaseTime')
      .warn(
        `${settings.leaseSeconds} is in seconds; with under ${SHORTEST_USUAL_LEASE}, guests renew all the time and lose their addresses in the briefest outage`,
      );
  }
  if (settings?.boot) doubtBoot(check.at('boot'), settings.boot);
  doubtRanges(check.at('pool'), pool);
  if (pool.spec?.allowedNamespaces?.length === 0) {
    new FieldCheck(problems, 'Doubtful', ['allowedNamespaces']).warn(
      'is empty, which allows none; leave it out to allow all',
    );
  }
  return problems;
}

function doubtBoot(check: Check, boot: Boot): void {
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

function doubtRanges(check: Check, pool: IPPool): void {
  const config = pool.spec?.ipv4Config;
  const subnet = checked(pool).server?.subnet;
  if (!config || !subnet) return;
  check.at('exclude').each(config.pool?.exclude, (item, text) => {
    const range = IPV4.parseRange(text);
    if (range && (range.last < subnet.network || range.first > subnet.broadcast))
      item.warn(`${text} is outside cidr ${config.cidr}, so it excludes nothing`);
  });
  const bounds = boundsForRanges(config);
  for (const field of ['start', 'end'] as const) {
    const given = config.pool?.[field];
    if (bounds && given && given !== bounds[field])
      check.at(field).warn(`${given} is ignored, since pool.ranges is set; remove it`);
  }
}

/** The reservations that will wait, because `stored` has given their address to another. */
export function checkWaiting(pool: IPPool, stored: IPPool, vmAt: VmFinder): Problem<'Doubtful'>[] {
  const problems: Problem<'Doubtful'>[] = [];
  const check = new FieldCheck(problems, 'Doubtful', ['ipv4Config', 'reservations']);
  const [{ byAddress }, before] = [checked(pool).reservations, checked(stored).reservations];
  const ledger = ledgerOf(stored);
  for (const ip of byAddress.size > 0 ? heldAddresses(ledger) : []) {
    const reservation = byAddress.get(ip);
    if (!reservation) continue;
    const [mac, vm] = [ledger.macAt.get(ip), vmAt(stored, ip)];
    const isOwn = reservation.vm ? reservation.vm === vm : reservation.mac === mac;
    const isFreed = !vm && before.byAddress.get(ip)?.mac === mac;
    if (isOwn || isFreed) continue;
    const holder = holderName(stored, ip, vm);
    check.warn(`has ${formatIpv4(ip)}, which ${holder} holds; it waits until that is free`);
  }
  return problems;
}
