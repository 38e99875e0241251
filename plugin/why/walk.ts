// One NIC's chain. The network and the pool are checked afresh, since their conditions are stale
// when no controller leads.
import { poolInCharge } from '../../shared/checks/pool-in-cluster.ts';
import { checked } from '../../shared/checks/pool.ts';
import { summarise } from '../../shared/checks/problem.ts';
import { isDeleting, keyOf, refOf } from '../../shared/kube/object.ts';
import { conditionOf } from '../../shared/resources/conditions.ts';
import type { Network } from '../../shared/resources/foreign.ts';
import { IPPOOLS, networkOf, type IPPool } from '../../shared/resources/ippool.ts';
import { ANNOTATION, LABEL } from '../../shared/resources/names.ts';
import { findNetwork } from '../../shared/resources/networks.ts';
import type { Nic } from '../../shared/resources/nics.ts';
import { DENIED, listVisible, unlessDenied } from '../session.ts';
import { checkAgents } from './agents.ts';
import { checkAllocation, type Subject } from './allocation.ts';
import { checkLeader } from './leader.ts';
import { broken, isBroken, note, ok, type NicDiagnosis, type Step } from './step.ts';

const PROBLEMS_SHOWN = 5;

export async function walkNic(subject: Subject, nic: Nic): Promise<NicDiagnosis> {
  const diagnosis: NicDiagnosis = { name: nic.name, links: [] };
  for await (const link of chain(subject, nic, diagnosis)) {
    diagnosis.links.push(link);
    if (isBroken(link)) break;
  }
  return diagnosis;
}

async function* chain(subject: Subject, nic: Nic, diagnosis: NicDiagnosis): AsyncGenerator<Step> {
  const { client } = subject;
  yield checkNic(nic);
  if (!nic.mac) return;

  const read = await unlessDenied(findNetwork(client, nic.network));
  yield checkNetwork(nic.network, read);
  const network = read === DENIED ? undefined : read;

  const home = network?.metadata.labels?.[LABEL.poolNamespace] ?? refOf(nic.network).namespace;
  const pools = (await listVisible(client, IPPOOLS, [home])).items;
  const pool = poolInCharge(pools.filter((each) => networkOf(each) === nic.network));
  if (!pool) {
    const fix = `create an IPPool with networkName ${nic.network}`;
    yield broken('pool', 'NoPool', `network ${nic.network} has no IPPool`, fix);
    return;
  }
  yield checkPoolState(pool);

  const { link, address } = checkAllocation(subject, nic, nic.mac);
  diagnosis.address = address;
  // Whatever waits for the controller is explained by there being none.
  if (link.reason === 'Pending') yield* await checkLeader(client, { awaited: true });
  yield link;
  if (!address) return;

  for (const next of await checkAgents(client, { pool, network, mac: nic.mac, address })) {
    if (next.reason === 'AgentsNotReady') yield* await checkLeader(client, { awaited: false });
    yield next;
  }
  yield* await checkLeader(client, { awaited: false });
}

function checkNic({ name, mac, optedOut, problem }: Nic): Step {
  if (optedOut) {
    const fix = `remove the VM's annotation ${ANNOTATION.optOut}, or take ${name} out of it`;
    return broken('NIC', 'OptedOut', `${name} has opted out of managed DHCP`, fix);
  }
  if (problem) return broken('NIC', problem.reason, problem.message, 'correct that value');
  if (mac) return ok('NIC', `${name} has MAC ${mac}`);
  const fix = "set the interface's macAddress, or start the VM once so that Harvester records one";
  return broken('NIC', 'NoMac', `${name} has no MAC address yet`, fix);
}

function checkNetwork(key: string, network: Network | typeof DENIED | undefined): Step {
  if (network === DENIED) return note('network', `access denied to ${key}, so it is not checked`);
  if (network) return ok('network', key);
  const message = `there is no NetworkAttachmentDefinition ${key}`;
  return broken('network', 'NoNetwork', message, 'create it, or move the NIC to another network');
}

/** The commands say `ippl`, since Harvester's load balancer also has a kind named `ippool`. */
function checkPoolState(pool: IPPool): Step {
  const { namespace, name } = pool.metadata;
  const named = `IPPool ${keyOf(pool.metadata)}`;
  const { plan, problems } = checked(pool);
  const faults = `${named}: ${summarise(problems, PROBLEMS_SHOWN)}`;
  if (pool.spec?.paused) {
    const fix = `kubectl -n ${namespace} patch ippl ${name} --type merge -p '{"spec":{"paused":false}}'`;
    return broken('pool', 'PoolPaused', `${named} is paused`, fix);
  }
  // Only the controller knows the service range, so its verdict on the spec counts too.
  const registered = conditionOf(pool, 'Registered');
  if (!plan || registered?.reason === 'InvalidSpec') {
    const fix = `kubectl -n ${namespace} edit ippl ${name}; an immutable field needs a new pool`;
    return broken('pool', 'PoolInvalid', `invalid ${plan ? registered?.message : faults}`, fix);
  }
  if (isDeleting(pool)) {
    const fix = 'let the deletion finish, then create the pool again';
    return broken('pool', 'PoolDeleting', `${named} is being deleted`, fix);
  }
  if (problems.length > 0) return note('pool', `${faults}; serving without it`);
  const counts = pool.status?.ipv4;
  return ok('pool', counts ? `${named}, ${counts.used} used and ${counts.available} free` : named);
}
