// From what the kernel has and what the agent wants to the `ip` commands between them.
import { formatIpv4 } from '../../shared/address.ts';
import type { Server } from '../../shared/checks/pool.ts';
import type { NetworkState } from './iproute.ts';

export interface Presence {
  server: Server;
  /** Without the address's local route the kernel answers no ARP for it, but still sends from it. */
  answersArp: boolean;
}

// The pool may be the nodes' own subnet, and a route to it in the main table would send the answers
// to kubelet probes out of the wrong NIC. So the NIC is routed only from a table of its own.
const TABLE = '6767';
const DHCP_PORT = 67;
const MAIN_RULE = 32766;
/** TCP skips the table: guests have no business with the HTTP port. */
const TCP_RULE = 6767;
/** Replies, and the reverse-path check of ARP and of unicast requests. */
const SOURCE_RULE = 6768;
/** The reverse-path check of broadcast requests, which has no source address to go by. */
const PORT_RULE = 6769;
/** Outlives the NIC, so that no reply falls through to the main table when the NIC goes. */
const BACKSTOP = `unreachable default table ${TABLE} metric 1000`;

/** Commands for `ip -batch`. There are none once `state` is as wanted. */
export function planNetwork(state: NetworkState, nic: string, wanted?: Presence): string[] {
  const address = wanted && formatIpv4(wanted.server.serverIP);
  // The source rule doubles as the record of the address that an earlier run left on the NIC.
  const claimed = state.rules.find((rule) => isOurs(rule, SOURCE_RULE))?.src;
  if (claimed !== undefined && claimed !== address) return planRelease(state, nic, claimed);
  return wanted ? planPresence(state, nic, wanted) : [];
}

function planPresence(state: NetworkState, nic: string, wanted: Presence): string[] {
  const address = formatIpv4(wanted.server.serverIP);
  const { prefixLength } = wanted.server.subnet;
  const localRoute = `table local local ${address} dev ${nic}`;
  const held = state.nic?.addresses.some(({ local }) => local === address);
  // The kernel adds the local route along with the address.
  const answersArp =
    !held || state.routes.some((r) => r.type === 'local' && r.dst === address && r.dev === nic);

  return [
    !hasRule(state, SOURCE_RULE) && `rule add pref ${SOURCE_RULE} from ${address} table ${TABLE}`,
    !hasRule(state, TCP_RULE) &&
      `rule add pref ${TCP_RULE} from ${address} ipproto 6 goto ${MAIN_RULE}`,
    !hasRule(state, PORT_RULE) &&
      `rule add pref ${PORT_RULE} ipproto 17 sport ${DHCP_PORT} table ${TABLE}`,
    !hasBackstop(state) && `route add ${BACKSTOP}`,
    !held && `address add ${address}/${prefixLength} dev ${nic} noprefixroute`,
    !hasRoute(state, nic) && `route replace default dev ${nic} table ${TABLE}`,
    wanted.answersArp && !answersArp && `route add ${localRoute} proto kernel src ${address}`,
    !wanted.answersArp && answersArp && `route del ${localRoute}`,
    // A neighbour that is being confirmed would be probed, and so told that the address is here.
    !wanted.answersArp && answersArp && `neighbour flush dev ${nic}`,
  ].filter((command) => command !== false);
}

function planRelease(state: NetworkState, nic: string, address: string): string[] {
  const held = state.nic?.addresses.find(({ local }) => local === address);
  return [
    hasRoute(state, nic) && `route del default dev ${nic} table ${TABLE}`,
    held !== undefined && `address del ${address}/${held.prefixlen} dev ${nic}`,
    hasBackstop(state) && `route del ${BACKSTOP}`,
    ...[PORT_RULE, TCP_RULE, SOURCE_RULE].map(
      (priority) => hasRule(state, priority) && `rule del pref ${priority}`,
    ),
  ].filter((command) => command !== false);
}

function isOurs(rule: NetworkState['rules'][number], priority: number): boolean {
  return rule.priority === priority && (rule.table === TABLE || priority === TCP_RULE);
}

function hasRule({ rules }: NetworkState, priority: number): boolean {
  return rules.some((rule) => isOurs(rule, priority));
}

function hasRoute({ routes }: NetworkState, nic: string): boolean {
  return routes.some(({ table, dev }) => table === TABLE && dev === nic);
}

function hasBackstop({ routes }: NetworkState): boolean {
  return routes.some(({ table, type }) => table === TABLE && type === 'unreachable');
}
