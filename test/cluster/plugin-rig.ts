// A real controller under the chart's RBAC, and real agents behind the API server's pod proxy. No
// kubelet runs, so the Node and Pod objects are written here.
import {
  AGENT,
  claimPort,
  CONTROLLER,
  createHost,
  createVlan,
  NODE24,
  startApiServer,
  waitUntil,
  type Lab,
} from '../../lab/index.ts';
import { networkManifest, poolManifest, vmManifest } from '../../lab/objects.ts';
import { argv } from '../../lab/system/argv.ts';
import { NODES, PODS } from '../../shared/kube/kinds.ts';
import { isTrue } from '../../shared/resources/conditions.ts';
import { CONFIGS } from '../../shared/resources/config.ts';
import { IPPOOLS } from '../../shared/resources/ippool.ts';
import { LABEL } from '../../shared/resources/names.ts';

export const NAMESPACE = 'harvester-system';
export const WEB_MAC = '52:54:00:12:34:56';

const ACCOUNT = 'harvester-vm-dhcp-controller';
const READY = [{ type: 'Ready', status: 'True' }];

/** The pool `default/net-48` with agents on nodes n1 and n2, and the VM `web` at 192.168.48.9. */
export async function startServedPool(lab: Lab) {
  const api = await startApiServer(lab);
  const { client } = api;
  await api.helm(argv`
    install ${ACCOUNT} chart --namespace ${NAMESPACE} --create-namespace --no-hooks
    --set webhook.enabled=false`);
  const port = claimPort();
  const controller = lab.spawn(argv`
    ${NODE24} ${CONTROLLER} --namespace ${NAMESPACE} --image agent --http-port ${port}
    --kubeconfig ${await api.serviceAccountKubeconfig(NAMESPACE, ACCOUNT)}`);
  const range = { start: '192.168.48.9', end: '192.168.48.28' };
  await api.apply(
    networkManifest('net-48'),
    poolManifest('net-48', { cidr: '192.168.48.0/24', pool: range }),
    vmManifest('web', 'net-48', WEB_MAC),
  );

  const vlan = await createVlan(lab);
  const kubeconfig = await api.serviceAccountKubeconfig(NAMESPACE, `${ACCOUNT}-agent`);
  const agents = [];
  for (const nodeName of ['n1', 'n2']) {
    const name = `agent-on-${nodeName}`;
    const host = await createHost(lab, { name, vlan, management: true });
    host.spawn(argv`
      ${NODE24} ${AGENT} --ippool-ref default/net-48 --name ${name} --kubeconfig ${kubeconfig}`);
    await client.create(NODES, { metadata: { name: nodeName }, status: { conditions: READY } });
    const labels = {
      [LABEL.component]: 'agent',
      [LABEL.poolNamespace]: 'default',
      [LABEL.poolName]: 'net-48',
    };
    const pod = await client.create(PODS, {
      metadata: { namespace: NAMESPACE, name, labels },
      spec: { nodeName, containers: [{ name: 'agent', image: 'agent' }] },
    });
    const status = { phase: 'Running', podIP: host.address, conditions: READY };
    await client.updateStatus(PODS, { ...pod, status });
    agents.push(`http://${host.address}:8080`);
  }

  await waitUntil('web has its address, and the pool its agents', async () => {
    const config = await client.get(CONFIGS, { namespace: 'default', name: 'web' });
    const pool = await client.get(IPPOOLS, { namespace: 'default', name: 'net-48' });
    return config && pool && isTrue(config, 'Allocated') && isTrue(pool, 'AgentReady');
  });
  for (const url of agents) {
    await waitUntil('the agent serves', async () => (await fetch(`${url}/readyz`)).ok);
  }
  return { api, vlan, controller, controllerUrl: `http://127.0.0.1:${port}`, agents };
}
