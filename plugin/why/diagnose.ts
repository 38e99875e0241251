// Finds the VM and its NICs, and walks each NIC's chain as far as its first broken link.
import { parseMac } from '../../shared/address.ts';
import { InputError } from '../../shared/errors.ts';
import { canonical, IPV6 } from '../../shared/ipam/family.ts';
import { unlessNotFound } from '../../shared/kube/client.ts';
import { keyOf, type KubeObject, type ObjectRef, type Resource } from '../../shared/kube/object.ts';
import { CONFIGS, isGenerated, type Config } from '../../shared/resources/config.ts';
import { INSTANCES, VIRTUAL_MACHINES } from '../../shared/resources/foreign.ts';
import { qualifyNetwork } from '../../shared/resources/names.ts';
import { readNics, strayPins, type Nic } from '../../shared/resources/nics.ts';
import { quote } from '../../shared/text.ts';
import { notInstalled } from '../pools.ts';
import { DENIED, parseName, unlessDenied, type Session } from '../session.ts';
import { align, paint, printable } from '../terminal.ts';
import { checkRefused, type Subject } from './allocation.ts';
import { walkDevice } from './device.ts';
import { resolveVm } from './find-vm.ts';
import { broken, isBroken, note, ok, type Diagnosis, type Step } from './step.ts';
import { walkNic } from './walk.ts';

/** These reasons are not faults if another NIC of the VM is served. */
const UNMANAGED = new Set<string | undefined>(['OptedOut', 'NoPool']);

export async function diagnose(session: Session, text: string): Promise<Diagnosis> {
  const name = await resolveVm(session, text);
  if (typeof name !== 'string') {
    const links = 'link' in name ? [name] : await walkDevice(session.client, name);
    return { vm: text, ok: !links.some(isBroken), links, nics: [] };
  }
  const subject = await findSubject(session, name);
  const { vm, links } = subject;
  const nics = tolerateUnmanaged(
    await Promise.all(subject.nics.map((nic) => walkNic(subject, nic))),
  );
  const isWell = [links, ...nics.map((nic) => nic.links)].every((steps) => !steps.some(isBroken));
  return { vm: keyOf(vm), ok: isWell, links, nics };
}

/** The VM with its configs, and the links that come before its NICs. */
export async function findSubject(session: Session, text: string): Promise<Subject> {
  const { client } = session;
  const ref = await locate(session, text);
  const key = keyOf(ref);
  const missing = broken(
    'VM',
    'NoSuchVM',
    `there is no VirtualMachine ${ref.name} in ${ref.namespace ?? 'any namespace'}`,
    'check the name, and give its namespace with -n; `kubectl get vm -A` lists them',
  );
  const nobody = { client, vm: ref, own: [], nics: [], links: [missing] };
  if (!ref.namespace) return nobody;

  const read = await unlessDenied(client.get(VIRTUAL_MACHINES, ref));
  const vm = read === DENIED ? undefined : read;
  const instance = vm ? undefined : await unlessDenied(client.get(INSTANCES, ref));
  const machine = instance === DENIED ? undefined : (vm ?? instance);
  const configs = await client.list(CONFIGS, { namespace: ref.namespace }).catch(notInstalled);
  const own = configs.filter(({ metadata, spec }) =>
    [metadata.name, spec?.vmName].includes(ref.name),
  );
  const substitutes = own.filter((config) => read === DENIED || !isGenerated(config));
  if (!machine && substitutes.length === 0) {
    if (read !== DENIED) return nobody;
    const unknown = `access denied to VM ${key}, and it has no config yet`;
    const refused = await checkRefused({ client, vm: ref });
    return { ...nobody, links: [refused ?? { ...missing, reason: 'Pending', message: unknown }] };
  }

  const links = [
    machine
      ? ok('VM', vm ? key : `${key}, an instance with no VirtualMachine`)
      : note(
          'VM',
          read === DENIED
            ? `access denied to ${key}, so its config stands in`
            : `${key} has a config, and no VirtualMachine`,
        ),
  ];
  const stray = machine && strayPins(machine);
  if (stray) links.push({ ...note('VM', stray.message), reason: stray.reason });
  const nics = machine ? readNics(machine) : substitutes.flatMap(nicsOfConfig);
  if (nics.length === 0) {
    const fix = 'add a NIC on a VM network; on the pod network, KubeVirt itself answers DHCP';
    links.push(broken('NIC', 'NoNic', 'it has no NIC on a VM network', fix));
  }
  return { client, vm: ref, machine, own, nics, links };
}

/** Under `-A`, finds the VM's namespace. It stays undefined if there is no such VM. */
async function locate(session: Session, text: string): Promise<ObjectRef> {
  const ref = parseName(session, text);
  if (ref.namespace) return ref;
  const fieldSelector = `metadata.name=${ref.name}`;
  const named = (resource: Resource<KubeObject>) =>
    session.client.list(resource, { fieldSelector }).catch(unlessNotFound);
  const vms = await named(VIRTUAL_MACHINES);
  // An instance with no VM is known by its config, which the plugin may always read.
  const found = vms?.length ? vms : await named(CONFIGS);
  const namespaces = found?.map(({ metadata }) => metadata.namespace) ?? [];
  if (namespaces.length > 1) {
    throw new InputError(`VM ${ref.name} exists in ${namespaces.join(', ')}; choose one with -n`);
  }
  return { name: ref.name, namespace: namespaces[0] };
}

function nicsOfConfig({ metadata, spec }: Config): Nic[] {
  return (spec?.networkConfigs ?? []).map((entry, i) => {
    const { networkName, macAddress = '' } = entry;
    const [name, mac] = [entry.interface || `networkConfigs[${i}]`, parseMac(macAddress)];
    const message = `${name}.macAddress ${quote(macAddress)} is not a MAC address`;
    return {
      name,
      network: qualifyNetwork(networkName, metadata.namespace),
      mac,
      pin: entry.ipAddress || undefined,
      pin6: entry.ipv6Address ? canonical(IPV6, entry.ipv6Address) : undefined,
      optedOut: false,
      problem:
        mac || (entry.interface && !macAddress) ? undefined : { reason: 'InvalidMac', message },
    };
  });
}

export function tolerateUnmanaged<T extends { links: Step[] }>(nics: T[]): T[] {
  if (nics.every(({ links }) => links.some(({ reason }) => UNMANAGED.has(reason)))) return nics;
  const soften = (link: Step) =>
    UNMANAGED.has(link.reason) ? note(link.link, link.message) : link;
  return nics.map((nic) => ({ ...nic, links: nic.links.map(soften) }));
}

const MARKS = { ok: paint('green', '✓'), note: paint('yellow', '·'), broken: paint('red', '✗') };

export function renderDiagnosis({ links, nics }: Diagnosis): string[] {
  const gap = nics.length > 1 ? [[]] : [];
  return align([
    ...links.flatMap(rowsOf),
    ...nics.flatMap((nic) => [...gap, ...nic.links.flatMap(rowsOf)]),
  ]);
}

function rowsOf({ link, family, state, message, fix }: Step): string[][] {
  const finding = [[MARKS[state], family ?? [], link].flat().join(' '), printable(message)];
  return fix ? [finding, [`  ${paint('bold', 'fix')}`, printable(fix)]] : [finding];
}
