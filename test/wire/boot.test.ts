import { once } from 'node:events';
import { dirname } from 'node:path';
import { describe, expect, test } from 'vitest';
import { argv, createHost, ip } from '../../lab/index.ts';
import { linkName } from '../../lab/network/vlan.ts';
import { testLab } from '../../lab/testing.ts';
import { serveFile } from './rig/agent.ts';
import { socketOn } from './rig/client.ts';
import { LEASED, MAC, samplePool } from './rig/pools.ts';

const WEB = '192.168.48.5';
const SCRIPT = `#!ipxe\nimgfetch http://${WEB}/ran/\${platform}/\${ip}\n`;

const OVMF = ['-bios', '/usr/share/ovmf/OVMF.fd'];
const FIRMWARES = [
  { name: 'BIOS', platform: 'pcbios', flags: [] },
  { name: 'UEFI', platform: 'efi', flags: OVMF },
];

/** A VLAN with an agent, and a host for the boot files. */
async function bootNetwork(lab, boot) {
  const { vlan } = await serveFile(lab, samplePool({ boot }));
  const files = await createHost(lab, { name: 'files', vlan, address: `${WEB}/24` });
  // Firmware checks checksums, and a veth would leave them unfinished.
  await files.run(['ethtool', '-K', 'eth1', 'tx', 'off']);
  return { vlan, files };
}

async function startGuest(lab, vlan, firmware, nicOptions = '') {
  const tap = linkName('tap');
  await ip(`tuntap add ${tap} mode tap`, `link set ${tap} master ${vlan.bridge} up`);
  lab.onClose(() => ip(`link delete ${tap}`));
  lab.spawn(argv`
    qemu-system-x86_64 -accel tcg -m 256 -nodefaults -nographic -serial stdio ${firmware}
    -netdev tap,id=vlan,ifname=${tap},script=no,downscript=no -device virtio-rng-pci
    -device virtio-net-pci,netdev=vlan,mac=${MAC},bootindex=0${nicOptions}`);
}

describe.concurrent('a QEMU guest', { timeout: 240_000 }, () => {
  test.for(FIRMWARES)(
    'boots from the agent under $name, and runs a script fetched over HTTP',
    async ({ platform, flags }, context) => {
      const lab = testLab(context);
      const { vlan, files } = await bootNetwork(lab, { ipxe: `http://${WEB}/boot.ipxe` });
      const root = dirname(lab.file('boot.ipxe', SCRIPT));
      const httpd = files.spawn(['busybox', 'httpd', '-f', '-vv', '-h', root]);
      await startGuest(lab, vlan, flags);
      await httpd.waitForOutput(`url:/ran/${platform}/${LEASED}`, { timeoutMs: 200_000 });
    },
  );

  test("with OVMF's own PXE client asks nextServer for the UEFI file", async (context) => {
    const lab = testLab(context);
    const boot = { nextServer: WEB, bios: 'undionly.kpxe', uefi: 'ipxe.efi', ipxe: 'boot.ipxe' };
    const { vlan, files } = await bootNetwork(lab, boot);
    const asked = once(await socketOn(lab, files, WEB, 69), 'message');
    await startGuest(lab, vlan, OVMF, ',romfile=');
    const [request, from] = await asked;
    expect([from.address, request.toString('latin1', 2).split('\0')[0]]).toEqual([
      LEASED,
      boot.uefi,
    ]);
  });
});
