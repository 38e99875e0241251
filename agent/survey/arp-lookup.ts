// Has the kernel ask for addresses by ARP. That takes one process for any number of them, and the
// requests are ordinary ones: a guest would read an RFC 5227 probe as a conflict.
import { readFile } from 'node:fs/promises';
import { formatIpv4, parseIpv4, parseMac, type Ipv4, type Mac } from '../../shared/address.ts';
import { sleep } from '../../shared/clock.ts';
import { changeNetwork } from '../link/iproute.ts';

/** The kernel asks three times, a second apart. */
const LISTEN_MS = 2_500;
/** `ATF_COM` in linux/if_arp.h. */
const COMPLETE = 0x2;

/** Who answers for each address. The requests come from the server address, so only the owner may. */
export async function lookUpMacs(
  nic: string,
  addresses: Ipv4[],
  signal: AbortSignal,
): Promise<Map<Ipv4, Mac>> {
  const answers = new Map<Ipv4, Mac>();
  if (addresses.length === 0) return answers;
  await changeNetwork(
    addresses.map(formatIpv4).flatMap((address) => [
      // What the kernel remembers may be of a guest that has gone.
      `neighbour flush to ${address} dev ${nic}`,
      `neighbour replace ${address} dev ${nic} nud none use`,
    ]),
  );
  await sleep(LISTEN_MS, signal);
  for (const line of (await readFile('/proc/net/arp', 'latin1')).split('\n')) {
    const [ip = '', , flags, hardware = '', , device] = line.split(/ +/);
    if (device !== nic || (Number(flags) & COMPLETE) === 0) continue;
    const [address, mac] = [parseIpv4(ip), parseMac(hardware)];
    if (address && mac && addresses.includes(address)) answers.set(address, mac);
  }
  return answers;
}
