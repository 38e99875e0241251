import { expect, it } from 'vitest';
import { networkManifest, vmManifest } from '../../lab/objects.ts';
import { KubeClient } from '../../shared/kube/client.ts';
import { ApiError } from '../../shared/kube/errors.ts';
import { diagnose } from './diagnose.ts';

const MAC = '02:00:00:00:00:01';
const ADVICE = 'nic-1 has 10.2.0.9 now, but its guest may still be using 10.1.0.9; restart the VM';

/** `why web` for a user who may read only the VM, its config and its network. */
function whyAfterNetworkEdit(inSynced, oldEntries) {
  const nic = { networkName: 'default/new', interface: 'nic-1', macAddress: MAC };
  const pool = { name: 'default/new', prefixLength: 24 };
  const config = {
    metadata: { namespace: 'default', name: 'web' },
    spec: { vmName: 'web', networkConfigs: [nic] },
    status: {
      networkConfigs: [
        { ...nic, allocatedIPAddress: '10.2.0.9', state: 'Allocated', pool },
        ...oldEntries.map((entry) => ({ ...nic, ...entry })),
      ],
      conditions: [{ type: 'InSynced', ...inSynced }],
    },
  };
  const answers = {
    'virtualmachines/web': vmManifest('web', 'new', MAC),
    virtualmachinenetworkconfigs: { items: [config], metadata: {} },
    'network-attachment-definitions/new': networkManifest('new'),
  };
  const request = async ({ path }) => {
    const answer = answers[path.split('/namespaces/default/')[1]];
    if (!answer) throw new ApiError(403, 'denied');
    return answer;
  };
  return diagnose({ client: new KubeClient({ request }), namespace: 'default' }, 'web');
}

it('fails while a guest keeps the address that it had on its previous network', async () => {
  const { ok, nics } = await whyAfterNetworkEdit(
    { status: 'False', reason: 'GuestNotMoved', message: ADVICE },
    [{ networkName: 'default/old', allocatedIPAddress: '10.1.0.9', state: 'Stale' }],
  );
  expect(ok).toBe(false);
  expect(nics[0].links.at(-1)).toMatchObject({
    link: 'guest',
    state: 'broken',
    reason: 'GuestNotMoved',
    message: ADVICE,
  });
});

it('passes once that guest has moved', async () => {
  expect(await whyAfterNetworkEdit({ status: 'True' }, [])).toMatchObject({ ok: true });
});
