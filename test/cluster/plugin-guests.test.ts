// What the plugin shows of running guests: those with no fixed MAC, with no VM, or with a new pin.
import { beforeAll, expect, it } from 'vitest';
import { bootGuest } from '../../lab/index.ts';
import { RunningVm } from '../../lab/kubevirt/running-vm.ts';
import { argv } from '../../lab/system/argv.ts';
import { sharedLab } from '../../lab/testing.ts';
import { mac, vm } from './plugin-cases.ts';
import { runPlugin, startServedPool, WEB_MAC } from './plugin-rig.ts';

const lab = sharedLab();
const SOON = { timeout: 30_000 };
let api, vlan;

beforeAll(async () => {
  ({ api, vlan } = await startServedPool(lab));
});

const plugin = (line) => runPlugin(api.kubeconfig, line);
const said = async (line) => (await plugin(line)).stdout;
const addressOf = async (name) => (await said(`address ${name} --wait`)).trim();
const start = (name) => RunningVm.start(api.client, { namespace: 'default', name });
const pin = (address) => ({ 'static-ip.harvesterhci.io/nic-1': address });

async function leasesOf(name) {
  const { items } = JSON.parse(await said('leases -o json'));
  return items
    .filter((lease) => lease.vm === `default/${name}`)
    .map((lease) => [lease.address, lease.mac, lease.state]);
}

it('a VM with no MAC has its address while stopped, and is followed under each MAC', async () => {
  await api.apply(vm('plain', 'net-48'));
  const address = await addressOf('plain');
  expect(await leasesOf('plain')).toEqual([[address, undefined, 'Allocated']]);
  expect(await plugin('why plain')).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/· guest +it is not running/),
  });

  const running = await start('plain');
  expect(await bootGuest(lab, { vlan, mac: running.mac })).toBe(address);
  await expect
    .poll(() => said(`why ${running.mac}`), SOON)
    .toMatch(/^✓ VM +default\/plain\n[^]*✓ guest .*ACK/);
  expect(await leasesOf('plain')).toEqual([[address, running.mac, 'Allocated']]);
});

it('an instance with no VM is treated as one', async () => {
  const { metadata, spec } = vm('bare', 'net-48', mac(1));
  await (await RunningVm.scheduleAlone(api.client, metadata, spec.template.spec)).boot();
  expect(await bootGuest(lab, { vlan, mac: mac(1) })).toBe(await addressOf('bare'));
  expect(await plugin('why bare -A')).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('an instance with no VirtualMachine'),
  });
});

it('a re-pinned guest is not well until it has moved, and whoever waits is told of it', async () => {
  await start('web');
  await bootGuest(lab, { vlan, mac: WEB_MAC });
  await api.kubectl(argv`annotate vm web static-ip.harvesterhci.io/nic-1=192.168.48.25`);
  expect(await addressOf('web')).toBe('192.168.48.25');
  await api.apply(vm('heir', 'net-48', mac(2), pin('192.168.48.9')));

  await expect.poll(() => said('why heir'), SOON).toMatch(/✗ allocation +pin taken.*default\/web/);
  const yetToMove = /✗ guest +it has yet to move to 192.168.48.25, and may still use 192.168.48.9/;
  for (const name of ['web', '192.168.48.9']) {
    expect(await plugin(`why ${name}`)).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(yetToMove),
    });
  }
  expect(await leasesOf('web')).toEqual([
    ['192.168.48.9', undefined, 'Held'],
    ['192.168.48.25', WEB_MAC, 'Allocated'],
  ]);

  expect(await bootGuest(lab, { vlan, mac: WEB_MAC })).toBe('192.168.48.25');
  expect(await addressOf('heir')).toBe('192.168.48.9');
  await expect.poll(async () => (await plugin('why web')).code, SOON).toBe(0);
});

it("an instance that will not stop keeps its deleted VM's address, and is named", async () => {
  await api.apply(vm('stuck', 'net-48', mac(3)));
  const [address, running] = [await addressOf('stuck'), await start('stuck')];
  await api.kubectl(argv`wait vmnetcfg stuck --for=jsonpath={.status.networkConfigs[0].instance}`);
  await running.askToStop();
  await api.kubectl(argv`delete vm,vmnetcfg stuck --wait=false --ignore-not-found`);
  await api.apply(vm('next', 'net-48', mac(4), pin(address)));
  await expect
    .poll(() => said('why next'), SOON)
    .toMatch(/✗ allocation .*instance.* default\/stuck/);
  await expect.poll(() => leasesOf('stuck'), SOON).toEqual([[address, mac(3), 'Stale']]);

  await running.stop();
  expect(await addressOf('next')).toBe(address);
});

it('a pin that names no interface gets a line', async () => {
  await api.apply(
    vm('typo', 'net-48', mac(5), { 'static-ip.harvesterhci.io/nic1': '192.168.48.27' }),
  );
  await addressOf('typo');
  expect(await said('why typo')).toMatch(
    /· VM +annotation static-ip.harvesterhci.io\/nic1 .*nic-1/,
  );
});
