// What is read from a NetworkAttachmentDefinition.
import { parseIpv4, type Ipv4 } from '../address.ts';
import type { KubeClient } from '../kube/client.ts';
import { refOf } from '../kube/object.ts';
import { memo } from '../memo.ts';
import { fieldsOf, readJsonMap, readJsonObject } from '../text.ts';
import { NETWORKS, type Network } from './foreign.ts';
import { ANNOTATION } from './names.ts';

/** Anything else could not be an object's name, and might be read as another path. */
const QUALIFIED_NAME = /^[a-z0-9][a-z0-9-]*\/[a-z0-9][a-z0-9.-]*$/;

/** Reads a network from the API, by a name that a user wrote. */
export async function findNetwork(client: KubeClient, key: string): Promise<Network | undefined> {
  return QUALIFIED_NAME.test(key) ? client.get(NETWORKS, refOf(key)) : undefined;
}

/** The parts of a CNI configuration that bear on DHCP. */
export interface Cni {
  type: string | undefined;
  bridge: string | undefined;
  /** 0 if it is untagged. */
  vlan: number;
  mtu: number | undefined;
  /** The type of its own address management, if it has any. */
  ipam: string | undefined;
  trunk: boolean;
}

/** Of a list of plugins, the first makes the interface. */
export const cniOf = memo(({ spec }: Network): Cni => {
  const config = readJsonObject(spec?.config);
  const plugins = config?.get('plugins');
  const plugin = (Array.isArray(plugins) ? fieldsOf(plugins[0]) : config) ?? new Map();
  const text = (value: unknown) => (typeof value === 'string' && value ? value : undefined);
  const number = (value: unknown) => (typeof value === 'number' && value ? value : undefined);
  const trunk: unknown = plugin.get('vlanTrunk');
  return {
    type: text(plugin.get('type')),
    bridge: text(plugin.get('bridge')),
    vlan: number(plugin.get('vlan')) ?? 0,
    mtu: number(plugin.get('mtu')),
    ipam: text(fieldsOf(plugin.get('ipam'))?.get('type')),
    trunk: Array.isArray(trunk) && trunk.length > 0,
  };
});

/** Names the broadcast domain, which two networks can share. Undefined if it cannot be told. */
export function vlanOf(network: Network | undefined): string | undefined {
  const { bridge, vlan } = network ? cniOf(network) : {};
  return bridge && `${vlan ? `VLAN ${vlan}` : 'the untagged VLAN'} of bridge ${bridge}`;
}

/** Whether two networks are known to be different broadcast domains. */
export function areApart(a: Network | undefined, b: Network | undefined): boolean {
  const [one, other] = [vlanOf(a), vlanOf(b)];
  return one !== undefined && other !== undefined && one !== other;
}

/** The gateway that Harvester has found or been told. */
export function gatewayOf(network: Network | undefined): Ipv4 | undefined {
  const route = readJsonMap(network?.metadata.annotations?.[ANNOTATION.route]);
  return parseIpv4(route?.get('gateway') ?? '');
}
