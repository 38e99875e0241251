import { formatIpv4, type Ipv4 } from '../../shared/address.ts';
import { runCommand } from '../system/command.ts';

/** ARP for one address on one NIC. */
export interface Arp {
  /** Whether another host answers for the address. Silence takes a second to establish. */
  probe(signal: AbortSignal): Promise<boolean>;
  /** Tells the VLAN that the address is here now. */
  announce(signal: AbortSignal): Promise<void>;
}

const ANSWERED = 1;

export function arping(nic: string, address: Ipv4): Arp {
  const once = ['-c', '1', '-w', '1', '-I', nic, formatIpv4(address)];
  return {
    async probe(signal) {
      // `-D` asks from 0.0.0.0 (RFC 5227), so the probe itself changes nobody's ARP cache.
      const { status } = await runCommand('arping', ['-D', ...once], {
        signal,
        accept: [ANSWERED],
      });
      return status === ANSWERED;
    },
    async announce(signal) {
      await runCommand('arping', ['-U', ...once], { signal });
    },
  };
}
