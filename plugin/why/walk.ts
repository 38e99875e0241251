// One NIC's chain. The network and the pool are checked afresh, since their conditions are stale
// when no controller leads.
import type { PoolSummary } from '../../shared/resources/config.ts';
import type { Network } from '../../shared/resources/foreign.ts';
import type { IPPool } from '../../shared/resources/ippool.ts';
import { ANNOTATION } from '../../shared/resources/names.ts';
import { findNetwork } from '../../shared/resources/networks.ts';
import type { Nic } from '../../shared/resources/nics.ts';
import { DENIED, unlessDenied } from '../session.ts';
import { checkAgents } from './agents.ts';
import { checkAllocation, claimOf, type Allocation, type Subject } from './allocation.ts';
import { checkMoved } from './guest.ts';
import { checkLeader } from './leader.ts';
import { checkPoolState, checkToldAgents, checkToldPool, findPool } from './pool.ts';
import {
  broken,
  isBroken,
  note,
  ok,
  upToFirstBroken,
  type NicDiagnosis,
  type Step,
} from './step.ts';
import { blameNetwork, checkVlan } from './vlan.ts';

interface Walk {
  nic: Nic;
  /** They go on past a broken one, since a NIC keeps its address in a paused or invalid pool. */
  links: Step[];
  /** Only if the address answers the NIC's present spec and pin. */
  grant?: Allocation & {
    network: Network | undefined;
    /** Undefined if the user may not read it. */
    pool: IPPool | undefined;
    /** What the config says of the pool. */
    told: PoolSummary | undefined;
  };
}

/** As far as the first broken link. */
export async function walkNic(subject: Subject, nic: Nic): Promise<NicDiagnosis> {
  const { client } = subject;
  const { links, grant } = await walkToAddress(subject, nic);
  if (grant && !links.some(isBroken)) {
    const { pool, told } = grant;
    const agents = pool ? await checkAgents(client, { ...grant, pool }) : checkToldAgents(told);
    const rest = [...agents, ...checkMoved(grant)];
    const leader = await checkLeader(client, { awaited: false });
    const needsLeader = rest.some(({ reason }) => reason === 'AgentsNotReady');
    links.push(...(needsLeader ? [...leader, ...rest] : [...rest, ...leader]));
  }
  return { name: nic.name, address: grant?.address, links: upToFirstBroken(blameNetwork(links)) };
}

export async function walkToAddress(subject: Subject, nic: Nic): Promise<Walk> {
  const { client } = subject;
  const links = [checkNic(nic)];
  if (links.some(isBroken)) return { nic, links };

  const read = await unlessDenied(findNetwork(client, nic.network));
  links.push(checkNetwork(nic.network, read));
  const network = read === DENIED ? undefined : read;

  const claim = claimOf(subject, nic);
  const found = await findPool(client, nic.network, { network, claim });
  if (!found) {
    const fix = `create an IPPool with networkName ${nic.network}, or add it to the additionalNetworkNames of its VLAN's pool`;
    links.push(broken('pool', 'NoPool', `network ${nic.network} has no IPPool`, fix));
    return { nic, links };
  }

  const [pool, told] = [found === DENIED ? undefined : found, claim?.entry?.pool];
  const { link, got } = await checkAllocation(subject, nic, pool);
  if (pool) links.push(checkPoolState(pool, { served: got !== undefined }), ...checkVlan(pool));
  else links.push(checkToldPool(told));
  // Whatever waits for the controller is explained by there being none.
  if (link.reason === 'Pending') links.push(...(await checkLeader(client, { awaited: true })));
  links.push(link);
  return { nic, links, grant: got && { ...got, pool, told, network } };
}

function checkNic({ name, mac, optedOut, problem }: Nic): Step {
  if (optedOut) {
    const fix = `remove the VM's annotation ${ANNOTATION.optOut}, or take ${name} out of it`;
    return broken('NIC', 'OptedOut', `${name} has opted out of managed DHCP`, fix);
  }
  if (problem) return broken('NIC', problem.reason, problem.message, 'correct that value');
  return ok(
    'NIC',
    mac ? `${name} has MAC ${mac}` : `${name} gets a MAC from KubeVirt at each start`,
  );
}

function checkNetwork(key: string, network: Network | typeof DENIED | undefined): Step {
  if (network === DENIED) return note('network', `access denied to ${key}, so it is not checked`);
  if (network) return ok('network', key);
  const message = `there is no NetworkAttachmentDefinition ${key}`;
  return broken('network', 'NoNetwork', message, 'create it, or move the NIC to another network');
}
