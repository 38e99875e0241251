// What the Go controller makes at run time, outside its Helm release.
import { fileURLToPath } from 'node:url';

export const RELEASE = 'harvester-vm-dhcp-controller';
export const NAMESPACE = 'harvester-system';
export const GO_CHART = fileURLToPath(new URL('chart', import.meta.url));
export const GO_AGENT_POD = 'default-net-48-agent';

const apiVersion = 'network.harvesterhci.io/v1alpha1';
const time = '2025-06-01T00:00:00Z';
const conditions = (states: Record<string, 'True' | 'False'>) =>
  Object.entries(states).map(([type, status]) => ({ type, status, lastUpdateTime: time }));

/** The Go controller allocates at random, keeps a MAC's case, and ignores a pin that comes late. */
export const VMS = [
  { name: 'web', mac: 'fa:cf:8e:50:82:01', address: '192.168.48.187' },
  { name: 'db', mac: 'FA:CF:8E:50:82:02', address: '192.168.48.120', pin: '192.168.48.120' },
  { name: 'late-pin', mac: 'fa:cf:8e:50:82:03', address: '192.168.48.133', pin: '192.168.48.140' },
];

export const pool = {
  apiVersion,
  kind: 'IPPool',
  metadata: {
    namespace: 'default',
    name: 'net-48',
    finalizers: ['wrangler.cattle.io/vm-dhcp-ippool-controller'],
  },
  spec: {
    networkName: 'default/net-48',
    ipv4Config: {
      cidr: '192.168.48.0/24',
      serverIP: '192.168.48.2',
      router: '192.168.48.1',
      pool: { start: '192.168.48.101', end: '192.168.48.200', exclude: ['192.168.48.151'] },
      leaseTime: 300,
    },
  },
  status: {
    ipv4: {
      allocated: {
        '192.168.48.151': 'EXCLUDED',
        ...Object.fromEntries(VMS.map(({ address, mac }) => [address, mac])),
      },
      used: 3,
      available: 96,
    },
    agentPodRef: { namespace: NAMESPACE, name: GO_AGENT_POD },
    conditions: conditions({
      Registered: 'True',
      CacheReady: 'True',
      AgentReady: 'True',
      Stopped: 'False',
    }),
    lastUpdate: time,
  },
};

type Vm = (typeof VMS)[number];

export const virtualMachineOf = ({ name, mac, pin }: Vm) => ({
  apiVersion: 'kubevirt.io/v1',
  kind: 'VirtualMachine',
  metadata: {
    namespace: 'default',
    name,
    annotations: pin ? { 'static-ip.harvesterhci.io/nic-1': pin } : undefined,
  },
  spec: {
    template: {
      spec: {
        domain: { devices: { interfaces: [{ name: 'nic-1', macAddress: mac }] } },
        networks: [{ name: 'nic-1', multus: { networkName: 'default/net-48' } }],
      },
    },
  },
});

export function configOf({ name, mac, address, pin }: Vm, vmUid: string) {
  const nic = { networkName: 'default/net-48', macAddress: mac };
  return {
    apiVersion,
    kind: 'VirtualMachineNetworkConfig',
    metadata: {
      namespace: 'default',
      name,
      labels: { 'harvesterhci.io/vmName': name },
      finalizers: ['wrangler.cattle.io/vm-dhcp-vmnetcfg-controller'],
      ownerReferences: [{ apiVersion: 'kubevirt.io/v1', kind: 'VirtualMachine', name, uid: vmUid }],
    },
    spec: { vmName: name, networkConfigs: [{ ...nic, ipAddress: pin }] },
    status: {
      networkConfigs: [{ ...nic, allocatedIPAddress: address, state: 'Allocated' }],
      conditions: conditions({ Allocated: 'True', Disabled: 'False', InSynced: 'True' }),
    },
  };
}

/**
 * A bare pod like the Go agent's. Our agent on a pool file plays its part: it always answers ARP,
 * knows nothing of replicas, and takes no notice of `agentPodRef`.
 */
export function agentPod(image: string): object[] {
  const metadata = {
    namespace: NAMESPACE,
    name: GO_AGENT_POD,
    labels: {
      'network.harvesterhci.io/vm-dhcp-controller': 'agent',
      'network.harvesterhci.io/ippool-namespace': 'default',
      'network.harvesterhci.io/ippool-name': 'net-48',
    },
    annotations: {
      'k8s.v1.cni.cncf.io/networks': '[{"namespace":"default","name":"net-48","interface":"eth1"}]',
    },
  };
  const container = {
    name: 'agent',
    image,
    args: ['--pool-file', '/pool/pool.json'],
    securityContext: { capabilities: { add: ['NET_ADMIN'] } },
    readinessProbe: { httpGet: { path: '/readyz', port: 8080 }, periodSeconds: 1 },
    volumeMounts: [{ name: 'pool', mountPath: '/pool' }],
  };
  const spec = {
    serviceAccountName: `${RELEASE}-agent`,
    containers: [container],
    volumes: [{ name: 'pool', configMap: { name: GO_AGENT_POD } }],
  };
  return [
    { apiVersion: 'v1', kind: 'ConfigMap', metadata, data: { 'pool.json': JSON.stringify(pool) } },
    { apiVersion: 'v1', kind: 'Pod', metadata, spec },
  ];
}

export function lease() {
  const now = new Date().toISOString().replace('Z', '000Z');
  return {
    apiVersion: 'coordination.k8s.io/v1',
    kind: 'Lease',
    metadata: { namespace: 'kube-system', name: 'vm-dhcp-controllers' },
    spec: { holderIdentity: 'go-controller', leaseDurationSeconds: 45, renewTime: now },
  };
}

const webhookConfiguration = (type: string, failurePolicy: string, operations: string[]) => ({
  apiVersion: 'admissionregistration.k8s.io/v1',
  kind: `${type}WebhookConfiguration`,
  metadata: { name: `${RELEASE}-webhook` },
  webhooks: [
    {
      name: `${type.toLowerCase()}.${NAMESPACE}.${RELEASE}-webhook`,
      clientConfig: { service: { namespace: NAMESPACE, name: `${RELEASE}-webhook` } },
      rules: [
        {
          apiGroups: ['network.harvesterhci.io'],
          apiVersions: ['v1alpha1'],
          resources: ['ippools', 'virtualmachinenetworkconfigs'],
          operations,
        },
      ],
      failurePolicy,
      sideEffects: 'None',
      admissionReviewVersions: ['v1'],
    },
  ],
});

/** Nothing answers them, as after the Go webhook's pod has gone. */
export const webhookConfigurations = [
  webhookConfiguration('Validating', 'Fail', ['CREATE', 'UPDATE', 'DELETE']),
  webhookConfiguration('Mutating', 'Ignore', ['CREATE']),
];
