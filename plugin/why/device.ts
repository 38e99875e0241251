// The chain of a host that has a reservation by MAC, and no VM or config.
import { formatIpv4, type Ipv4 } from '../../shared/address.ts';
import { ledgerOf } from '../../shared/ipam/ledger.ts';
import { ownerOf, type Reservation } from '../../shared/ipam/reservations.ts';
import type { KubeClient } from '../../shared/kube/client.ts';
import type { IPPool } from '../../shared/resources/ippool.ts';
import { checkAgents } from './agents.ts';
import { READ_THE_LOG } from './allocation.ts';
import { checkLeader } from './leader.ts';
import { checkPoolState } from './pool.ts';
import { broken, isBroken, ok, upToFirstBroken, type Step } from './step.ts';
import { blameNetwork, checkVlan } from './vlan.ts';

export interface Device {
  pool: IPPool;
  reservation: Reservation<Ipv4>;
}

export async function walkDevice(client: KubeClient, device: Device): Promise<Step[]> {
  const { pool, reservation } = device;
  const link = checkLedger(device);
  const links = [
    ok('host', `${ownerOf(reservation)}, which has a reservation`),
    checkPoolState(pool, { served: !isBroken(link) }),
    ...checkVlan(pool),
    ...(link.reason === 'Pending' ? await checkLeader(client, { awaited: true }) : []),
    link,
  ];
  if (!links.some(isBroken)) {
    const [address, mac] = [formatIpv4(reservation.address), reservation.mac];
    links.push(
      ...(await checkAgents(client, { pool, address, mac, former: [], network: undefined })),
    );
  }
  return upToFirstBroken(blameNetwork(links));
}

function checkLedger({ pool, reservation: { address, mac } }: Device): Step {
  const { macAt, holds } = ledgerOf(pool);
  const ip = formatIpv4(address);
  if (macAt.get(address) === mac) return ok('allocation', `${ip}, reserved`);
  const told = pool.status?.ipv4?.waitingReservations?.find((each) => each.ip === ip)?.message;
  const holder = holds.get(address)?.vm ?? macAt.get(address);
  if (!told && !holder) {
    return broken('allocation', 'Pending', `the ledger does not have ${ip} yet`, READ_THE_LOG);
  }
  const message = `its reservation waits: ${told ?? `${ip} is held by ${holder}`}`;
  const fix = 'move or delete the VM that holds it, or reserve another address';
  return broken('allocation', 'ReservationWaiting', message, fix);
}
