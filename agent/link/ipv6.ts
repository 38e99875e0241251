import { networkInterfaces } from 'node:os';
import { runCommand } from '../system/command.ts';

/**
 * The firewall keeps guests off the HTTP port over IPv4, but the kernel gives the NIC IPv6 addresses of its
 * own accord.
 */
export function isIpv6AddressOf(nic: string, address: string): boolean {
  if (address.includes('.')) return false;
  const [unscoped] = address.split('%');
  return networkInterfaces()[nic]?.some((each) => each.address === unscoped) ?? false;
}

interface Route6 {
  dst: string;
  dev?: string;
  protocol?: string;
  expires?: number;
}

/** Undoes what router advertisements did between the pod's start and the agent's. */
export async function forgetAdvertisements(nic: string): Promise<void> {
  const { stdout } = await runCommand('ip', ['-6', '-json', 'route', 'show']);
  const routes: Route6[] = JSON.parse(stdout || '[]');
  const learnt = routes.filter(
    ({ dev, protocol, expires }) => dev === nic && (protocol === 'ra' || expires !== undefined),
  );
  if (learnt.length === 0) return;
  const commands = [
    `address flush dev ${nic} dynamic`,
    ...learnt.map(({ dst }) => `route flush exact ${dst} dev ${nic}`),
  ];
  await runCommand('ip', ['-6', '-batch', '-'], { input: `${commands.join('\n')}\n` });
}
