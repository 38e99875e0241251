// What the plugin shows of running guests: those with no fixed MAC, with no VM, with a new pin,
// or with IPv6.
import { beforeAll, describe, expect, it } from 'vitest';
import { bootGuest } from '../../lab/index.ts';
import { RunningVm } from '../../lab/kubevirt/running-vm.ts';
import { bootGuest6 } from '../../lab/network/guest6.ts';
import { networkManifest, poolManifest } from '../../lab/objects.ts';
import { argv } from '../../lab/system/argv.ts';
import { sharedLab } from '../../lab/testing.ts';
import { VIRTUAL_MACHINES } from '../../shared/resources/foreign.ts';
import { IPPOOLS } from '../../shared/resources/ippool.ts';
import { mac, vm } from './plugin-cases.ts';
import { POOL, runPlugin, startServedPool, WEB_MAC } from './plugin-rig.ts';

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

it('a guest that has migrated to another network is not well until it restarts', async () => {
  const ipv4Config = { cidr: '192.168.49.0/24', serverIP: '192.168.49.2' };
  await api.apply(networkManifest('net-49'), poolManifest('net-49', ipv4Config));
  await api.apply(vm('mover', 'net-48', mac(11)));
  const [old, running] = [await addressOf('mover'), await start('mover')];
  await api.apply(vm('mover', 'net-49', mac(11)));
  await running.followTemplate();
  await running.migrate();

  const notMoved = new RegExp(`✗ guest .*may still be using ${old} from default/net-48`);
  await expect
    .poll(() => plugin('why mover'), SOON)
    .toMatchObject({ code: 1, stdout: expect.stringMatching(notMoved) });
  expect(await leasesOf('mover')).toContainEqual([old, mac(11), 'Stale']);

  await running.stop();
  await expect.poll(() => said('why mover'), SOON).not.toContain(old);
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

describe('a pool that gains IPv6', () => {
  const ipv6Config = { cidr: 'fd00:48::/64', dns: ['FD00:48:0::53'] };
  const pin6 = (address) => ({ 'static-ipv6.network.harvesterhci.io/nic-1': address });
  const json = async (line) => JSON.parse(await said(`${line} -o json`));

  it('shows both addresses of a guest, under any spelling', async () => {
    const own = { 'dhcp.network.harvesterhci.io/nic-1': '{ mtu: 1400 }' };
    const pins = { ...pin('192.168.48.26'), ...pin6('FD00:48::0100') };
    await api.apply(vm('dual', 'net-48', mac(6), { ...pins, ...own }));
    await expect
      .poll(() => said('why dual'), SOON)
      .toMatch(/✗ IPv6 allocation +invalid pin.*no ipv6Config/);

    await api.client.patch(IPPOOLS, POOL, { spec: { ipv6Config } });
    await api.kubectl(argv`wait vmnetcfg dual --for=condition=Allocated`);
    expect(await addressOf('dual')).toBe('192.168.48.26\nfd00:48::100');
    expect(await bootGuest6(lab, { vlan, mac: mac(6) })).toBe('fd00:48::100');

    await expect
      .poll(() => said('why FD00:48:0:0::0100'), SOON)
      .toMatch(
        /^✓ VM +default\/dual\n[^]*own mtu[^]*✓ allocation +192.168.48.26[^]*✓ IPv6 allocation +fd00:48::100, pinned\n✓ IPv6 guest .*answered REPLY\n$/,
      );
    const [address, leases, pools, hosts] = await Promise.all([
      json('address dual --family ipv6'),
      json('leases'),
      said('pools'),
      said('leases -o hosts'),
    ]);
    expect(address.items).toMatchObject([{ family: 'IPv6', prefix: 64, dns: ['fd00:48::53'] }]);
    expect(leases.items.filter((lease) => lease.vm === 'default/dual')).toMatchObject([
      { address: '192.168.48.26', state: 'Allocated' },
      { address: 'fd00:48::100', state: 'Allocated', lastAck: expect.any(String) },
    ]);
    expect(pools).toMatch(/192.168.48.0\/24 .*\n.* fd00:48::\/64 .*\/9e15\+ +Serving/);
    expect(hosts).toContain('fd00:48::100 dual.default dual\n');
    await expect.poll(() => said('history fd00:48:0::100'), SOON).toContain('default/dual');
  });

  it('shows a break in one family, and goes on with the other', async () => {
    await api.apply(vm('rival', 'net-48', mac(7), pin6('fd00:48::100')));
    await expect
      .poll(() => said('why rival'), SOON)
      .toMatch(/✓ allocation +192[^]*✓ agents[^]*✗ IPv6 allocation +pin taken.*default\/dual/);
    const [both, ipv4, leases] = await Promise.all(
      ['address rival', 'address rival --family ipv4', 'leases'].map(plugin),
    );
    expect([both.code, both.stdout, ipv4.code]).toEqual([1, '', 0]);
    expect(leases.stdout).toMatch(/^<no-IPv6> .* default\/rival +Pending/m);
  });

  it("keeps a re-pinned guest's IPv6 address from others until an agent has given it the new one", async () => {
    await start('dual');
    await api.kubectl(argv`wait vmnetcfg dual --for=jsonpath={.status.networkConfigs[0].instance}`);
    await api.client.patch(
      VIRTUAL_MACHINES,
      { namespace: 'default', name: 'dual' },
      { metadata: { annotations: pin6('fd00:48::101') } },
    );
    await expect
      .poll(() => leasesOf('dual'), SOON)
      .toContainEqual(['fd00:48::100', undefined, 'Held']);
    expect((await plugin('address rival --family ipv6')).code).toBe(1);

    expect(await bootGuest6(lab, { vlan, mac: mac(6) })).toBe('fd00:48::101');
    await expect.poll(() => said('address rival --family ipv6'), SOON).toBe('fd00:48::100\n');
  });

  it('takes an import of both families in one write, and serves it to the host', async () => {
    const file = lab.file('hosts.conf', `dhcp-host=${mac(8)},192.168.48.200,[::200],printer`);
    expect(await said(`import net-48 ${file}`)).toContain('2 added, 0 already there, 0 skipped');
    expect(await said(`import net-48 ${file}`)).toContain('0 added, 2 already there');
    await expect
      .poll(() => plugin('why fd00:48::200'), SOON)
      .toMatchObject({
        code: 0,
        stdout: expect.stringMatching(/200, reserved[^]*fd00:48::200, reserved\n.*managed flag/),
      });
  });

  it('has only IPv6 to show of a pool with nothing else', async () => {
    const spec = { networkName: 'default/six', ipv6Config: { cidr: 'fd00:6::/120' } };
    await api.apply(
      networkManifest('six'),
      { ...poolManifest('six', {}), spec },
      vm('six', 'six', mac(9)),
    );
    expect(await addressOf('six')).toBe('fd00:6::2');
    const [why, pools, ipv4] = await Promise.all(
      ['why six', 'pools six --no-headers', 'address six --family ipv4'].map(plugin),
    );
    expect(why.stdout).toMatch(/1 used and 253 free\n✓ allocation +fd00:6::2\n✗ agents/);
    expect(pools.stdout).toMatch(/^six .* fd00:6::\/120 .* 1\/254 .*\n$/);
    expect([ipv4.code, ipv4.stderr]).toEqual([1, expect.stringContaining('has ipv4Config')]);
  });
});

it("Secure Boot breaks a VM's own script, and costs it no address", async () => {
  const own = { 'dhcp.network.harvesterhci.io/nic-1': 'boot: { script: "#!ipxe\\nshell" }' };
  const manifest = vm('secure', 'net-48', mac(10), own);
  manifest.spec.template.spec.domain.firmware = { bootloader: { efi: {} } };
  await api.apply(manifest);
  expect(await plugin('address secure --wait')).toMatchObject({ code: 0 });
  await expect.poll(() => said('why secure'), SOON).toMatch(/✗ boot +Secure Boot is on by default/);
});
