// Closes the NIC to all but DHCP, with nftables. In a pod `/proc/sys` is read-only, so neither
// forwarding nor router advertisements can be turned off there.
import { formatIpv4, parseMac, type Ipv4, type Mac } from '../../shared/address.ts';
import { MOST_REPORTED } from '../../shared/agent-report-limits.ts';
import type { Logger } from '../../shared/log.ts';
import { runCommand } from '../system/command.ts';
import { FailureLog } from '../system/failure-log.ts';
import { forgetAdvertisements } from './ipv6.ts';
import { DHCP_PORT } from './plan.ts';

/** Other hosts that have lately used the server address. A UDP socket cannot see their MACs. */
export interface Overheard {
  announcers: Mac[];
  dhcpServers: Mac[];
}

const TABLE = 'vm-dhcp';

/** A table must exist before it can be deleted. */
const REMOVAL = ['inet', 'arp']
  .map((family) => `table ${family} ${TABLE}\ndelete table ${family} ${TABLE}\n`)
  .join('');

function rulesFor(nic: string, serverIP: Ipv4 | undefined): string {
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

  // Before routing, which drops a packet that comes from an address of our own.
  const overhearDhcp = `ip saddr ${server} udp sport ${DHCP_PORT} ether daddr ff:ff:ff:ff:ff:ff update @dhcpServers { ether saddr }`;
  const input = `
    ${serving(`udp dport ${DHCP_PORT} ip daddr { ${server}, 255.255.255.255 } accept`)}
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
  readonly #nic: string;
  readonly #failures: FailureLog;
  #rules = REMOVAL;
  #loading: Promise<unknown> = Promise.resolve();

  constructor(nic: string, log: Logger) {
    this.#nic = nic;
    this.#failures = new FailureLog(log, `cannot close ${nic} to guests`);
  }

  /** Lets in only DHCP and pings to `serverIP`, if there is one. A failure is a warning. */
  close(serverIP: Ipv4 | undefined): Promise<unknown> {
    return this.#load(rulesFor(this.#nic, serverIP));
  }

  open(): Promise<unknown> {
    return this.#load(REMOVAL);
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

  #load(rules: string): Promise<unknown> {
    const load = async () => {
      if (rules === this.#rules) return;
      await runCommand('nft', [rules]);
      if (this.#rules === REMOVAL) await forgetAdvertisements(this.#nic);
      this.#rules = rules;
    };
    return (this.#loading = this.#loading.then(() => this.#failures.attempt(load())));
  }
}
