// Closes the NIC to all but what is served, with nftables. In a pod `/proc/sys` is read-only, so neither
// forwarding nor router advertisements can be turned off there.
import { formatIpv4, parseMac, type Ipv4, type Mac } from '../../shared/address.ts';
import { MOST_REPORTED } from '../../shared/agent-report.ts';
import { messageOf } from '../../shared/errors.ts';
import type { Logger } from '../../shared/log.ts';
import { runCommand } from '../system/command.ts';
import { FailureLog } from '../system/failure-log.ts';
import type { Port } from './features.ts';
import { forgetAdvertisements } from './iproute.ts';
import { DHCP_PORT } from './network-plan.ts';

/** Other hosts that have lately used the server address. A UDP socket cannot see their MACs. */
export interface Overheard {
  announcers: Mac[];
  dhcpServers: Mac[];
}

const TABLE = 'vm-dhcp';
const MAX_SENDERS = 16_384;

/** A table must exist before it can be deleted, so this creates it first. */
const removalOf = (table: string): string => `table ${table}\ndelete table ${table}\n`;

const REMOVAL = removalOf(`inet ${TABLE}`) + removalOf(`arp ${TABLE}`);

/** A guest can send from any port, so a packet from an outgoing one must not open a connection. */
function matchOf({ protocol, port, outgoing }: Port): string {
  if (!outgoing) return `${protocol} dport ${port}`;
  return `${protocol} sport ${port} ${protocol === 'tcp' ? 'tcp flags & (syn | ack) != syn' : ''}`;
}

/**
 * A sender is an address and a MAC, so that nobody can use up another's share. Once a set is full,
 * new senders pass.
 */
function limitOf(port: Port, index: number): { set: string; rule: string } | [] {
  const { perSecond } = port;
  if (!perSecond) return [];
  const burst = port.burst ?? Math.ceil(perSecond / 10);
  const limit = `limit rate over ${perSecond}/second burst ${burst} packets`;
  return {
    set: `set senders${index} { type ether_addr . ipv4_addr; flags dynamic, timeout; timeout 10s; size ${MAX_SENDERS}; }`,
    rule: `${matchOf(port)} update @senders${index} { ether saddr . ip saddr ${limit} } drop`,
  };
}

/**
 * A new owner answers ARP a moment before it has bound its ports. A client that is refused meanwhile
 * may give up for good, where one that hears nothing tries again. A reset for a SYN has sequence 0.
 */
const keepQuiet = (nic: string) => `chain output {
  type filter hook output priority 0
  oifname "${nic}" icmp type destination-unreachable drop
  oifname "${nic}" meta nfproto ipv4 tcp flags & rst == rst tcp sequence 0 drop
}`;

function rulesFor(nic: string, serverIP: Ipv4 | undefined, ports: Port[]): string {
  const server = serverIP === undefined ? undefined : formatIpv4(serverIP);
  const serving = (rules: string) => (server ? rules : '');
  const chain = (hook: string, rules: string) => `chain ${hook} {
    type filter hook ${hook} priority 0
    iifname != "${nic}" accept
    ${rules}
  }`;
  const macs = (name: string, timeout: string) => `set ${name} {
    type ether_addr; flags dynamic, timeout; timeout ${timeout}; size ${MOST_REPORTED};
  }`;

  // This rule runs before routing, which drops any packet that comes from one of our own addresses.
  const overhearDhcp = `ip saddr ${server} udp sport ${DHCP_PORT} ether daddr ff:ff:ff:ff:ff:ff update @dhcpServers { ether saddr }`;
  const limits = ports.flatMap(limitOf);
  const input = `
    ${serving(`udp dport ${DHCP_PORT} ip daddr { ${server}, 255.255.255.255 } accept`)}
    ${limits.map(({ rule }) => rule).join('\n')}
    ${serving(ports.map((port) => `ip daddr ${server} ${matchOf(port)} accept`).join('\n'))}
    ${serving(`ip daddr ${server} icmp type echo-request accept`)}
    meta nfproto ipv4 drop
    icmpv6 type { nd-router-advert, nd-redirect } drop
    fib daddr . iif type != { local, multicast } drop`;
  // Linux would also answer here for the addresses of the pod's other NICs.
  const arp = serving(`
    arp saddr ip ${server} arp daddr ip ${server} update @announcers { arp saddr ether }
    arp operation request arp daddr ip != ${server} drop`);
  return `${REMOVAL}
    table inet ${TABLE} {
      ${macs('dhcpServers', '10m')}
      ${limits.map(({ set }) => set).join('\n')}
      ${ports.some(({ neverRefuses }) => neverRefuses) ? keepQuiet(nic) : ''}
      ${chain('prerouting', serving(overhearDhcp))}
      ${chain('input', input)}
      ${chain('forward', 'drop')}
    }
    table arp ${TABLE} {
      ${macs('announcers', '2s500ms')}
      ${chain('input', arp)}
    }
  `;
}

interface ListedSets {
  nftables: { set?: { table: string; name: string; elem?: { elem?: { val: string } }[] } }[];
}

export class Firewall {
  /** Why the ports that were last asked for are shut. */
  refusal: string | undefined;

  readonly #nic: string;
  readonly #failures: FailureLog;
  #rules = REMOVAL;
  #loading: Promise<unknown> = Promise.resolve();

  constructor(nic: string, log: Logger) {
    this.#nic = nic;
    this.#failures = new FailureLog(log, `cannot close ${nic} to guests`);
  }

  /** Lets in only DHCP, pings and `ports` at `serverIP`, if there is one. A failure is a warning. */
  close(serverIP: Ipv4 | undefined, ports: Port[] = []): Promise<unknown> {
    return this.#inTurn(async () => {
      try {
        await this.#load(rulesFor(this.#nic, serverIP, ports));
        this.refusal = undefined;
      } catch (error) {
        if (ports.length === 0) throw error;
        // The ports need more of the kernel than DHCP does, and the earlier rules may shut DHCP out.
        await this.#load(rulesFor(this.#nic, serverIP, []));
        this.refusal = messageOf(error);
        throw error;
      }
    });
  }

  open(): Promise<unknown> {
    this.refusal = undefined;
    return this.#inTurn(() => this.#load(REMOVAL));
  }

  async overhear(): Promise<Overheard> {
    const { stdout } = await runCommand('nft', ['--json', 'list', 'ruleset']);
    const { nftables }: ListedSets = JSON.parse(stdout);
    const macsIn = (name: string) => {
      const found = nftables.find(({ set }) => set?.table === TABLE && set.name === name);
      return (found?.set?.elem ?? []).flatMap(({ elem }) => parseMac(elem?.val ?? '') ?? []);
    };
    return { announcers: macsIn('announcers'), dhcpServers: macsIn('dhcpServers') };
  }

  #inTurn(work: () => Promise<void>): Promise<unknown> {
    return (this.#loading = this.#loading.then(() => this.#failures.attempt(work())));
  }

  async #load(rules: string): Promise<void> {
    if (rules === this.#rules) return;
    await runCommand('nft', [rules]);
    if (this.#rules === REMOVAL) await forgetAdvertisements(this.#nic);
    this.#rules = rules;
  }
}
