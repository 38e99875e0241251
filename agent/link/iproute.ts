// Reads, changes and watches the kernel's network state through iproute2.
import { spawn } from 'node:child_process';
import { sleep } from '../../shared/clock.ts';
import { COMMAND_ENV, runCommand } from '../system/command.ts';

export interface NicState {
  /** Changes when the NIC is recreated. */
  index: number;
  mac: string | undefined;
  mtu: number;
  up: boolean;
  carrier: boolean;
  addresses: { local: string; prefixlen: number }[];
}

export interface NetworkState {
  nic: NicState | undefined;
  routes: { type?: string; dst: string; dev?: string; table?: string }[];
  rules: { priority: number; src?: string; table?: string }[];
}

interface ShownLink {
  ifindex: number;
  ifname: string;
  flags: string[];
  mtu: number;
  address?: string;
  addr_info?: NicState['addresses'];
}

type Shown = [ShownLink[], ShownLink[], NetworkState['routes'], NetworkState['rules']];

/** With `-4`, `address show` skips a NIC that has no IPv4 address; hence `link show` too. */
const SHOW = 'link show\naddress show\nroute show table all\nrule show\n';

export async function readNetwork(name: string): Promise<NetworkState> {
  const { stdout } = await runCommand('ip', ['-4', '-json', '-batch', '-'], { input: SHOW });
  const [links, addressed, routes, rules]: Shown = JSON.parse(
    `[${stdout.trim().replaceAll('\n', ',')}]`,
  );
  const link = links.find(({ ifname }) => ifname === name);
  const nic = link && {
    index: link.ifindex,
    mac: link.address,
    mtu: link.mtu,
    up: link.flags.includes('UP'),
    carrier: link.flags.includes('LOWER_UP'),
    addresses: addressed.find(({ ifname }) => ifname === name)?.addr_info ?? [],
  };
  return { nic, routes, rules };
}

export async function changeNetwork(commands: string[]): Promise<void> {
  await runCommand('ip', ['-4', '-batch', '-'], { input: `${commands.join('\n')}\n` });
}

/** How long `ip monitor` may take to subscribe. What changes before then goes unreported. */
const MONITOR_START_MS = 500;
const MONITOR_RESTART_MS = 1_000;

/** Calls `onChange` whenever a link, address, route or rule may have changed, until aborted. */
export async function watchNetwork(onChange: () => void, signal: AbortSignal): Promise<void> {
  while (!signal.aborted) {
    const monitor = spawn('ip', ['-4', 'monitor', 'link', 'address', 'route', 'rule'], {
      env: COMMAND_ENV,
      stdio: ['ignore', 'pipe', 'ignore'],
      signal,
    });
    monitor.stdout.on('data', onChange);
    const started = setTimeout(onChange, MONITOR_START_MS);
    await new Promise((resolve) => monitor.on('error', resolve).on('close', resolve));
    clearTimeout(started);
    await sleep(MONITOR_RESTART_MS, signal);
  }
}
