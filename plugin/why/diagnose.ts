// Finds the VM and its NICs, and walks each NIC's chain as far as its first broken link.
import { parseMac } from '../../shared/address.ts';
import { InputError } from '../../shared/errors.ts';
import { unlessNotFound } from '../../shared/kube/client.ts';
import { keyOf, type ObjectRef } from '../../shared/kube/object.ts';
import { CONFIGS, isGenerated, type Config } from '../../shared/resources/config.ts';
import { VIRTUAL_MACHINES } from '../../shared/resources/foreign.ts';
import { qualifyNetwork } from '../../shared/resources/names.ts';
import { readNics, type Nic } from '../../shared/resources/nics.ts';
import { quote } from '../../shared/text.ts';
import { notInstalled } from '../pools.ts';
import { listVisible, parseName, type Session } from '../session.ts';
import type { Subject } from './allocation.ts';
import {
  broken,
  isBroken,
  note,
  ok,
  type Diagnosis,
  type NicDiagnosis,
  type Step,
} from './step.ts';
import { walkNic } from './walk.ts';

/** Normal on a VM whose other NIC is served. */
const UNMANAGED = new Set<string | undefined>(['OptedOut', 'NoPool']);

export async function diagnose(session: Session, text: string): Promise<Diagnosis> {
  const { client } = session;
  const ref = await locate(session, text);
  const key = keyOf(ref);
  const failure = (...links: Step[]) => ({ vm: key, ok: false, links, nics: [] });
  const missing = broken(
    'VM',
    'NoSuchVM',
    `there is no VirtualMachine ${ref.name} in ${ref.namespace ?? 'any namespace'}`,
    'check the name, and give its namespace with -n; `kubectl get vm -A` lists them',
  );
  if (!ref.namespace) return failure(missing);

  const vm = await client.get(VIRTUAL_MACHINES, ref);
  const configs = (await listVisible(client, CONFIGS, [ref.namespace]).catch(notInstalled)).items;
  const own = configs.filter(
    ({ metadata, spec }) =>
      metadata.namespace === ref.namespace && [metadata.name, spec?.vmName].includes(ref.name),
  );
  const handWritten = own.filter((config) => !isGenerated(config));
  if (!vm && handWritten.length === 0) return failure(missing);

  const found = vm ? ok('VM', key) : note('VM', `${key} has a config, and no VirtualMachine`);
  const nics = vm ? readNics(vm) : handWritten.flatMap(nicsOfConfig);
  if (nics.length === 0) {
    const fix = 'add a NIC on a VM network; on the pod network, KubeVirt itself answers DHCP';
    return failure(found, broken('NIC', 'NoNic', 'it has no NIC on a VM network', fix));
  }

  const subject: Subject = { client, vm: ref, own, configs };
  const walked = tolerateUnmanaged(await Promise.all(nics.map((nic) => walkNic(subject, nic))));
  const well = walked.every(({ links }) => !links.some(isBroken));
  return { vm: key, ok: well, links: [found], nics: walked };
}

/** Under `-A`, finds the VM's namespace. It stays undefined if there is no such VM. */
async function locate(session: Session, text: string): Promise<ObjectRef> {
  const ref = parseName(session, text);
  if (ref.namespace) return ref;
  const fieldSelector = `metadata.name=${ref.name}`;
  const vms = await session.client.list(VIRTUAL_MACHINES, { fieldSelector }).catch(unlessNotFound);
  const namespaces = vms?.map(({ metadata }) => metadata.namespace) ?? [];
  if (namespaces.length > 1) {
    throw new InputError(`VM ${ref.name} exists in ${namespaces.join(', ')}; choose one with -n`);
  }
  return { name: ref.name, namespace: namespaces[0] };
}

function nicsOfConfig({ metadata, spec }: Config): Nic[] {
  return (spec?.networkConfigs ?? []).map(({ networkName, macAddress }, i) => {
    const [name, mac] = [`networkConfigs[${i}]`, parseMac(macAddress ?? '')];
    const message = `${name}.macAddress ${quote(macAddress ?? '')} is not a MAC address`;
    return {
      name,
      network: qualifyNetwork(networkName, metadata.namespace),
      mac,
      pin: undefined,
      optedOut: false,
      problem: mac ? undefined : { reason: 'InvalidMac', message },
    };
  });
}

function tolerateUnmanaged(nics: NicDiagnosis[]): NicDiagnosis[] {
  if (nics.every(({ links }) => links.some(({ reason }) => UNMANAGED.has(reason)))) return nics;
  const soften = (link: Step) =>
    UNMANAGED.has(link.reason) ? note(link.link, link.message) : link;
  return nics.map((nic) => ({ ...nic, links: nic.links.map(soften) }));
}
