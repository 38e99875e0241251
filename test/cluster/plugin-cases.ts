// One VM for each way of having no address.
import { waitUntil, type ApiServer } from '../../lab/index.ts';
import { networkManifest, poolManifest, vmManifest } from '../../lab/objects.ts';
import { conditionOf } from '../../shared/resources/conditions.ts';
import { CONFIGS } from '../../shared/resources/config.ts';
import type { VirtualMachine } from '../../shared/resources/foreign.ts';
import { IPPOOLS } from '../../shared/resources/ippool.ts';
import { WEB_MAC } from './plugin-rig.ts';

const DELETING = { namespace: 'default', name: 'deleting' };

export const mac = (n: number) => `02:00:00:00:00:${String(n).padStart(2, '0')}`;

export function vm(
  name: string,
  network: string,
  macAddress = '',
  annotations = {},
  namespace = 'default',
) {
  const manifest = vmManifest(name, network, macAddress);
  return { ...manifest, metadata: { namespace, name, annotations } };
}

function withSecondNic(manifest: VirtualMachine, network: string, macAddress: string) {
  const { domain, networks } = manifest.spec?.template?.spec ?? {};
  domain?.devices?.interfaces?.push({ name: 'nic-2', macAddress });
  networks?.push({ name: 'nic-2', multus: { networkName: network } });
  return manifest;
}

function networkWithPool(
  name: string,
  ipv4Config: object,
  { paused = false, cni }: { paused?: boolean; cni?: object } = {},
) {
  const spec = { networkName: name, ipv4Config, paused };
  return [networkManifest(name, cni), { ...poolManifest(name, ipv4Config), spec }];
}

function config(name: string, networkName: string, macAddress: string, paused = false) {
  const spec = { vmName: name, paused, networkConfigs: [{ networkName, macAddress }] };
  return {
    apiVersion: CONFIGS.apiVersion,
    kind: CONFIGS.kind,
    metadata: { namespace: 'default', name },
    spec,
  };
}

const pin = (address: string) => ({ 'static-ip.harvesterhci.io/nic-1': address });

/** Applies objects, and waits until no config is waiting for the controller. */
async function settle(api: ApiServer, configs: number, ...manifests: object[]) {
  await api.apply(...manifests);
  await waitUntil('the configs settle', async () => {
    const verdicts = (await api.client.list(CONFIGS)).map((each) => conditionOf(each, 'Allocated'));
    return (
      verdicts.length === configs && verdicts.every((each) => each && each.reason !== 'Pending')
    );
  });
}

/** Each VM is named after what is wrong with it. `db` and `by-hand` are well. */
export async function addCases(api: ApiServer) {
  await settle(
    api,
    10,
    { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'team' } },
    networkManifest('unmanaged'),
    ...networkWithPool('paused', { cidr: '10.1.0.0/24' }, { paused: true }),
    ...networkWithPool('invalid', { cidr: '10.2.0.0/24', pool: { end: '10.9.9.9' } }),
    ...networkWithPool('tiny', { cidr: '10.3.0.0/30' }),
    ...networkWithPool('stranded', { cidr: '10.4.0.0/24' }, { cni: {} }),
    ...networkWithPool('services', { cidr: '10.53.1.0/24' }),
    vm('opted-out', 'net-48', mac(1), { 'network.harvesterhci.io/dhcp-ignore': 'true' }),
    vm('no-network', 'nowhere', mac(2)),
    vm('no-pool', 'unmanaged', mac(3)),
    vm('paused', 'paused', mac(4)),
    vm('invalid', 'invalid', mac(5)),
    vm('no-agent', 'tiny', mac(6)),
    vm('stranded', 'stranded', mac(7)),
    vm('services', 'services', mac(8)),
    vm('bad-pin', 'net-48', mac(9), pin('192.168.48.99')),
    withSecondNic(
      vm('db', 'net-48', mac(10), pin('192.168.48.10'), 'team'),
      'default/unmanaged',
      mac(11),
    ),
    { ...vm('pod-network', 'net-48'), spec: {} },
  );
  await settle(
    api,
    17,
    vm('exhausted', 'tiny', mac(12)),
    vm('pin-taken', 'net-48', mac(13), pin('192.168.48.9')),
    vm('clone', 'net-48', WEB_MAC.replaceAll(':', '-')),
    config('by-hand', 'net-48', mac(14)),
    config('config-paused', 'net-48', mac(15), true),
    vm('config-paused', 'net-48', mac(15)),
    config('not-in-config', 'unmanaged', mac(16)),
    vm('not-in-config', 'net-48', mac(17)),
    ...networkWithPool('deleting', { cidr: '10.5.0.0/24' }),
    vm('deleting', 'deleting', mac(18)),
  );
  await waitUntil('the pool that is to be deleted has a holder', async () => {
    const pool = await api.client.get(IPPOOLS, DELETING);
    return pool?.status?.ipv4?.used === 1;
  });
  await api.client.delete(IPPOOLS, DELETING);
  await settle(api, 18, vm('too-late', 'deleting', mac(19)));
}
