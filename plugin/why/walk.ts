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
import { checkAgents, type Grant } from './agents.ts';
import { checkAllocation, type Subject } from './allocation.ts';
import { checkMoved } from './guest.ts';
import { checkLeader } from './leader.ts';
import { broken, isBroken, note, ok, type NicDiagnosis, type Step } from './step.ts';
import { blameNetwork, checkVlan } from './vlan.ts';

const PROBLEMS_SHOWN = 5;

interface Walk {
  nic: Nic;
  /** They go on past a broken one, since a NIC keeps its address in a paused or invalid pool. */
  links: Step[];
  /** Only if the address answers the NIC's present spec and pin. */
  grant?: Grant;
}

/** As far as the first broken link. */
export async function walkNic(subject: Subject, nic: Nic): Promise<NicDiagnosis> {
  const { client } = subject;
  const { links, grant } = await walkToAddress(subject, nic);
  if (grant && !links.some(isBroken)) {
    const rest = [...(await checkAgents(client, grant)), ...checkMoved(grant)];
    const leader = await checkLeader(client, { awaited: false });
    const needsLeader = rest.some(({ reason }) => reason === 'AgentsNotReady');
    links.push(...(needsLeader ? [...leader, ...rest] : [...rest, ...leader]));
  }
  const judged = blameNetwork(links);
  const end = judged.findIndex(isBroken) + 1 || judged.length;
  return { name: nic.name, address: grant?.address, links: judged.slice(0, end) };
}

export async function walkToAddress(subject: Subject, nic: Nic): Promise<Walk> {
  const { client } = subject;
  const links = [checkNic(nic)];
  if (links.some(isBroken)) return { nic, links };

  const read = await unlessDenied(findNetwork(client, nic.network));
  links.push(checkNetwork(nic.network, read));
  const network = read === DENIED ? undefined : read;

  const home = network?.metadata.labels?.[LABEL.poolNamespace] ?? refOf(nic.network).namespace;
  const pools = (await listVisible(client, IPPOOLS, [home])).items;
  const pool = poolInCharge(pools.filter((each) => networkOf(each) === nic.network));
  if (!pool) {
    const fix = `create an IPPool with networkName ${nic.network}`;
    links.push(broken('pool', 'NoPool', `network ${nic.network} has no IPPool`, fix));
    return { nic, links };
  }

  const { link, got } = checkAllocation(subject, nic);
  links.push(checkPoolState(pool, { served: got !== undefined }), ...checkVlan(pool));
  // Whatever waits for the controller is explained by there being none.
  if (link.reason === 'Pending') links.push(...(await checkLeader(client, { awaited: true })));
  links.push(link);
  return { nic, links, grant: got && { ...got, pool, network } };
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

/** The commands say `ippl`, since Harvester's load balancer also has a kind named `ippool`. */
function checkPoolState(pool: IPPool, { served }: { served: boolean }): Step {
  const { namespace, name } = pool.metadata;
  const named = `IPPool ${keyOf(pool.metadata)}`;
  const { plan, problems } = checked(pool);
  const faults = `${named}: ${summarise(problems, PROBLEMS_SHOWN)}`;
  const agentReady = conditionOf(pool, 'AgentReady');
  const held = agentReady?.reason === 'HeldOnGoAgent' && `${named}: ${agentReady.message}`;
  if (pool.spec?.paused) {
    const fix = `kubectl -n ${namespace} patch ippl ${name} --type merge -p '{"spec":{"paused":false}}'`;
    return broken('pool', 'PoolPaused', held || `${named} is paused`, fix);
  }
  // Only the controller knows the service range, so its verdict on the spec counts too.
  const registered = conditionOf(pool, 'Registered');
  if (!plan || registered?.reason === 'InvalidSpec') {
    const fix = `kubectl -n ${namespace} edit ippl ${name}; an immutable field needs a new pool`;
    return broken('pool', 'PoolInvalid', `invalid ${plan ? registered?.message : faults}`, fix);
  }
  if (isDeleting(pool)) {
    const ippl = `ippl ${name} -n ${namespace}`;
    const fix =
      'to keep it, remove its finalizer and create it again, which keeps every address: ' +
      `kubectl get ${ippl} -o yaml > pool.yaml && ` +
      `kubectl patch ${ippl} --type merge -p '{"metadata":{"finalizers":null}}' && ` +
      'kubectl create -f pool.yaml';
    const message = `${named} is being deleted; it serves the VMs that it has, and takes no new one`;
    return served
      ? { ...note('pool', message), fix }
      : broken('pool', 'PoolDeleting', message, fix);
  }
  if (held) return note('pool', held);
  if (problems.length > 0) return note('pool', `${faults}; serving without it`);
  const counts = pool.status?.ipv4;
  return ok('pool', counts ? `${named}, ${counts.used} used and ${counts.available} free` : named);
}
