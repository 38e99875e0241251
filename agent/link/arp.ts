// ARP through iputils' `arping`. Starting a process costs as much as many seconds of idling, so
// whatever goes on for ever is left to one that stays.
import { formatIpv4, parseMac, type Ipv4, type Mac } from '../../shared/address.ts';
import { runCommand, streamCommand } from '../system/command.ts';

export interface ArpListener {
  /** Runs for each answer, from however many hosts. */
  onAnswer: (mac: Mac) => void;
  signal: AbortSignal;
}

/** ARP on one NIC. Questions come from 0.0.0.0 (RFC 5227), so they change nobody's ARP cache. */
export interface Arp {
  /** Asks again and again, for some minutes. */
  watch(address: Ipv4, everySeconds: number, listener: ArpListener): Promise<void>;
  /** Asks once, and listens for up to a second. Rejects unless the question went out. */
  probe(address: Ipv4, listenMs: number, listener: ArpListener): Promise<void>;
  /** Tells the VLAN that the address is here now. */
  announce(address: Ipv4, signal: AbortSignal): Promise<void>;
}

/** A watch is finite, so that `arping` ends by itself if the agent is killed. */
const PROBES_PER_WATCH = 600;
const LONGEST_LISTEN_MS = 1_000;
/** `arping` exits with 1 if it got more or fewer answers than it sent probes, which is no failure here. */
const accept = [1];

export function arping(nic: string): Arp {
  // `-D` would also ask from 0.0.0.0, but ends at the first answer. `-b` keeps asking everyone.
  const ask = (address: Ipv4) => ['-b', '-s', '0.0.0.0', '-I', nic, formatIpv4(address)];
  const hear = (line: string, { onAnswer }: ArpListener) => {
    const mac = parseMac(/ reply from \S+ \[(\S+)\]/.exec(line)?.[1] ?? '');
    if (mac) onAnswer(mac);
  };
  const probe: Arp['probe'] = async (address, listenMs, listener) => {
    let sent: number | undefined;
    const onLine = (line: string) => {
      const [, count] = /^Sent (\d+)/.exec(line) ?? [];
      if (count) sent = Number(count);
      hear(line, listener);
    };
    // `arping` takes its deadline in whole seconds, so it is interrupted to end sooner.
    const options = { onLine, accept, interruptAfterMs: listenMs, signal: listener.signal };
    await streamCommand('arping', ['-w', '1', ...ask(address)], options);
    // On a busy node, `arping` may have been interrupted before it sent anything.
    if (sent === undefined && listenMs < LONGEST_LISTEN_MS)
      await probe(address, 2 * listenMs, listener);
    else if (!sent) throw new Error(`arping could not send on ${nic}`);
  };
  return {
    watch(address, everySeconds, listener) {
      const args = ['-c', `${PROBES_PER_WATCH}`, '-i', `${everySeconds}`, ...ask(address)];
      const onLine = (line: string) => hear(line, listener);
      return streamCommand('arping', args, { onLine, accept, signal: listener.signal });
    },
    probe,
    async announce(address, signal) {
      const args = ['-U', '-c', '1', '-w', '1', '-I', nic, formatIpv4(address)];
      await runCommand('arping', args, { signal });
    },
  };
}

/** A host may have a few addresses. One that answers for this many is proxy ARP. */
export const PROXY_ARP_ADDRESSES = 5;

/** `answers` has a MAC once for each address that it answered for. */
export function proxiesAmong(answers: Iterable<Mac>): Set<Mac> {
  const counts = new Map<Mac, number>();
  for (const mac of answers) counts.set(mac, (counts.get(mac) ?? 0) + 1);
  return new Set(
    [...counts].filter(([, count]) => count >= PROXY_ARP_ADDRESSES).map(([mac]) => mac),
  );
}
