// Every outside program that the lab uses, and which suite needs it.

export interface Tool {
  from: 'debian' | 'conda-forge';
  /** For conda-forge, with its version. */
  package: string;
  /** Program names or absolute paths. If all are present, nothing is installed. */
  provides: string[];
}

const debian = (name: string, ...provides: string[]): Tool => ({
  from: 'debian',
  package: name,
  provides: provides.length > 0 ? provides : [name],
});

const condaForge = (spec: string, ...provides: string[]): Tool => ({
  from: 'conda-forge',
  package: spec,
  provides,
});

export const CNI_PLUGINS = '/usr/lib/cni';

/** It is linked as `node24`, so that it never shadows the user's `node`. */
export const NODE_24 = condaForge('nodejs=24.16.0', 'node24');

const HELM = condaForge('kubernetes-helm=4.2.0', 'helm');
// conda-forge's package of Prometheus leaves promtool out.
const PROMTOOL = debian('prometheus', 'promtool');

const HOSTS = [
  debian('iproute2', 'ip'),
  debian('ethtool'),
  debian('iputils-arping', 'arping'),
  debian('nftables', 'nft'),
  debian('isc-dhcp-client', 'dhclient'),
  debian('busybox'),
  NODE_24,
];

const API = [
  ...HOSTS,
  debian('openssl'),
  debian('curl'),
  condaForge('etcd=3.4.16', 'etcd'),
  condaForge(
    'kubernetes-server=1.34.3',
    'kube-apiserver',
    'kube-controller-manager',
    'kube-scheduler',
    'kubelet',
    'kube-proxy',
  ),
  condaForge('kubernetes-client=1.34.3', 'kubectl'),
  HELM,
];

export const TOOLS = {
  unit: [],
  wire: [
    ...HOSTS,
    debian('dhcpcd-base', 'dhcpcd'),
    debian('systemd', '/lib/systemd/systemd-networkd'),
    debian('tshark'),
    debian('qemu-system-x86', 'qemu-system-x86_64'),
    debian('ipxe-qemu', '/usr/lib/ipxe/qemu/efi-virtio.rom'),
    debian('ovmf', '/usr/share/ovmf/OVMF.fd'),
    PROMTOOL,
  ],
  cluster: [...API, PROMTOOL],
  install: [...HOSTS, HELM, PROMTOOL, condaForge('actionlint=1.7.12', 'actionlint'), debian('git')],
  /** The tour where nodes cannot start. */
  api: API,
  nodes: [
    ...API,
    debian('containerd', 'containerd', 'ctr'),
    debian('runc'),
    debian('containernetworking-plugins', `${CNI_PLUGINS}/bridge`),
    debian('buildah'),
    debian('debootstrap'),
  ],
  bench: [
    ...API,
    debian('kea-dhcp4-server', 'kea-dhcp4'),
    debian('kea-admin', 'perfdhcp'),
    debian('dnsmasq-base', 'dnsmasq'),
  ],
} satisfies Record<string, Tool[]>;
