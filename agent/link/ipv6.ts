import { networkInterfaces } from 'node:os';

/**
 * Routing keeps guests off the HTTP port over IPv4, but the kernel gives the NIC IPv6 addresses of its
 * own accord.
 */
export function isIpv6AddressOf(nic: string, address: string): boolean {
  if (address.includes('.')) return false;
  const [unscoped] = address.split('%');
  return networkInterfaces()[nic]?.some((each) => each.address === unscoped) ?? false;
}
