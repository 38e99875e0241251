// One NIC's chain. It judges the objects with the controller's own code, and does not go by their
// conditions, which are stale when no controller leads.
import { isDeleting, keyOf, refOf } from '../../../shared/kube/object.ts';
import { conditionOf } from '../../../shared/resources/conditions.ts';
import type { Network } from '../../../shared/resources/foreign.ts';
import { IPPOOLS, networkOf, type IPPool } from '../../../shared/resources/ippool.ts';
import { ANNOTATION, LABEL } from '../../../shared/resources/names.ts';
import { findNetwork } from '../../admission/lookups.ts';
import { poolInCharge, standingOf, type Surroundings } from '../../pool/standing.ts';
import type { Nic } from '../../vm/nics.ts';
import { DENIED, listVisible, unlessDenied } from '../session.ts';
import { checkAgents } from './agents.ts';
import { checkAllocation, type Subject } from './allocation.ts';
import { checkLeader } from './leader.ts';
import { broken, isBroken, note, ok, type Link, type NicDiagnosis } from './link.ts';

export async function walkNic(subject: Subject, nic: Nic): Promise<NicDiagnosis> {
  const diagnosis: NicDiagnosis = { name: nic.name, links: [] };
  for await (const link of chain(subject, nic, diagnosis)) {
    diagnosis.links.push(link);
    if (isBroken(link)) break;
  }
  return diagnosis;
}

async function* chain(subject: Subject, nic: Nic, diagnosis: NicDiagnosis): AsyncGenerator<Link> {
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
  const surroundings: Surroundings = {
    poolFor: () => pool,
    networks: { get: () => read },
    serviceRanges: [],
  };
  yield checkPool(pool, surroundings);

  const { link, address } = checkAllocation(subject, nic, nic.mac, surroundings);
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

function checkNic({ name, mac, optedOut, problem }: Nic): Link {
  if (optedOut) {
    const fix = `remove the VM's annotation ${ANNOTATION.optOut}, or take ${name} out of it`;
    return broken('NIC', 'OptedOut', `${name} has opted out of managed DHCP`, fix);
  }
  if (problem) return broken('NIC', problem.reason, problem.message, 'correct that value');
  if (mac) return ok('NIC', `${name} has MAC ${mac}`);
  const fix = "set the interface's macAddress, or start the VM once so that Harvester records one";
  return broken('NIC', 'NoMac', `${name} has no MAC address yet`, fix);
}

function checkNetwork(key: string, network: Network | typeof DENIED | undefined): Link {
  if (network === DENIED) return note('network', `access denied to ${key}, so it is not checked`);
  if (network) return ok('network', key);
  const message = `there is no NetworkAttachmentDefinition ${key}`;
  return broken('network', 'NoNetwork', message, 'create it, or move the NIC to another network');
}

/** The commands say `ippl`, since Harvester's load balancer also has a kind named `ippool`. */
function checkPool(pool: IPPool, surroundings: Surroundings): Link {
  const { namespace, name } = pool.metadata;
  const named = `IPPool ${keyOf(pool.metadata)}`;
  const { addressing, fault } = standingOf(pool, surroundings);
  if (pool.spec?.paused) {
    const fix = `kubectl -n ${namespace} patch ippl ${name} --type merge -p '{"spec":{"paused":false}}'`;
    return broken('pool', 'PoolPaused', `${named} is paused`, fix);
  }
  // Only the controller knows the service range, so its verdict on the spec counts too.
  const registered = conditionOf(pool, 'Registered');
  if (!addressing || registered?.reason === 'InvalidSpec') {
    const fix = `kubectl -n ${namespace} edit ippl ${name}; an immutable field needs a new pool`;
    return broken(
      'pool',
      'PoolInvalid',
      `invalid ${(addressing ? registered : fault)?.message ?? named}`,
      fix,
    );
  }
  if (isDeleting(pool)) {
    const fix = 'let the deletion finish, then create the pool again';
    return broken('pool', 'PoolDeleting', `${named} is being deleted`, fix);
  }
  if (fault) return note('pool', fault.message);
  const counts = pool.status?.ipv4;
  return ok('pool', counts ? `${named}, ${counts.used} used and ${counts.available} free` : named);
}
