import { inSubnet, type Ipv4 } from '../../shared/address.ts';
import type { Link as ServerAddress } from '../../shared/pool/addressing.ts';

export type { ServerAddress };

/** Whether another host on the pool's subnet could have this address. */
export function isNeighbour({ subnet, serverIP }: ServerAddress, ip: Ipv4): boolean {
  return (
    inSubnet(subnet, ip) && ip !== subnet.network && ip !== subnet.broadcast && ip !== serverIP
  );
}
