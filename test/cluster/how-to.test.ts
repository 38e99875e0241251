// Runs the commands of docs/how-to/ as they are written.
import { copyFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, it } from 'vitest';
import { bootGuest, createHost, waitUntil } from '../../lab/index.ts';
import { argv } from '../../lab/system/argv.ts';
import { sharedLab } from '../../lab/testing.ts';
import { isDeleting } from '../../shared/kube/object.ts';
import { CONFIGS } from '../../shared/resources/config.ts';
import { IPPOOLS } from '../../shared/resources/ippool.ts';
import { commandsOf, follow } from '../nodes/manual.ts';
import { mac, vm } from './plugin-cases.ts';
import { addAgent, POOL, runPlugin, startServedPool, WEB_MAC } from './plugin-rig.ts';

const lab = sharedLab();
let api, vlan, controller, startController, directory;

beforeAll(async () => {
  const options = { api: { controllerManager: ['garbagecollector'] } };
  ({ api, vlan, controller, startController } = await startServedPool(lab, options));
  directory = lab.directory();
});

const inShell = (script) => follow(api, `cd ${directory}\n${script}`);
const steps = (page) => inShell(commandsOf(`how-to/${page}.md`, 'Steps').join(''));
const ledger = async () => (await api.client.get(IPPOOLS, POOL)).status.ipv4.allocated;

async function addressOf(name) {
  const { stdout, stderr } = await runPlugin(api.kubeconfig, `address ${name} --wait`);
  expect(stderr).toBe('');
  return stdout.trim();
}

it("gets a VM's address before it boots", async () => {
  copyFileSync(
    lab.file('app', JSON.stringify(vm('app', 'net-48', mac(1)))),
    join(directory, 'app.yaml'),
  );
  const said = await steps('address-before-boot');
  expect(said).toContain(`app will boot as ${await bootGuest(lab, { vlan, mac: mac(1) })}\n`);
});

it('changes the DNS server', async () => {
  expect(await steps('change-dns')).toMatch(/default\/app .* \d+s ago +20\d\d-/);
  const guest = await createHost(lab, { vlan, mac: WEB_MAC });
  const script = lab.file('script', '#!/bin/sh\necho "dns=$dns"');
  await guest.run(['chmod', '+x', script]);
  expect(await guest.run(argv`busybox udhcpc -f -q -i eth1 -T 1 -s ${script}`)).toContain(
    'dns=192.168.48.53',
  );
  await guest.powerOff();
});

it("moves an address to a VM's replacement", async () => {
  await api.apply(vm('old', 'net-48', mac(2)), vm('new', 'net-48', mac(3)));
  const address = await addressOf('old');
  expect((await steps('move-an-address')).trimEnd().split('\n').at(-1)).toBe(address);
  expect(await bootGuest(lab, { vlan, mac: mac(3) })).toBe(address);
});

it('restores a namespace, with the addresses that its VMs had', async () => {
  const names = ['team/c', 'team/b', 'team/a'];
  await api.kubectl(argv`create namespace team`);
  // In this order, so that allocating afresh by name would give them other addresses.
  for (const [i, name] of ['c', 'b', 'a'].entries()) {
    await api.apply(vm(name, 'net-48', mac(10 + i), {}, 'team'));
    await addressOf(`team/${name}`);
  }
  const before = await Promise.all(names.map(addressOf));
  const page = 'how-to/restore-a-namespace.md';
  await inShell(commandsOf(page, 'Back up').join(''));
  await api.kubectl(argv`--namespace team delete virtualmachines --all`);
  await expect
    .poll(() => api.client.list(CONFIGS, { namespace: 'team' }), { timeout: 30_000 })
    .toEqual([]);

  // The controller is a process here, so it is stopped and started beside its Deployment.
  const [stop, restore, check] = commandsOf(page, 'Restore');
  await inShell(stop);
  await controller.stop();
  await inShell(restore);
  startController();
  expect(await Promise.all(names.map(addressOf))).toEqual(before);
  expect(await inShell(check)).toBe('');
});

it('brings back a deleted pool, with every address', async () => {
  const before = await ledger();
  await api.client.delete(IPPOOLS, POOL);
  // The old agents may go with the old pool, and no kubelet would start new ones.
  const isBack = async () => !isDeleting(await api.client.get(IPPOOLS, POOL));
  await Promise.all([
    steps('bring-back-a-pool'),
    waitUntil('the pool is back', isBack).then(() => addAgent(lab, api, vlan, 3)),
  ]);
  expect(await ledger()).toEqual(before);
});
