import { expect, test } from 'vitest';
import { testLab } from '../../lab/testing.ts';
import { serveFile } from './rig/agent.ts';
import { createClient } from './rig/client.ts';
import { ipBytes } from './rig/packets.ts';
import { samplePool, SERVER, STRANGER } from './rig/pools.ts';

test("a pool file's reservation by MAC is served, also once the subnet and router change", async (context) => {
  const lab = testLab(context);
  const reservations = [{ ip: '192.168.48.6', mac: STRANGER, name: 'printer' }];
  const config = { reservations, sendHostname: true };
  const { vlan, agent, edit } = await serveFile(lab, samplePool(config));
  const guest = await createClient(lab, vlan);
  const offerWith = (mask) =>
    guest.askUntil({ type: 'DISCOVER', mac: STRANGER }, ({ options }) =>
      options.get(1).equals(ipBytes(mask)),
    );
  const first = await offerWith('255.255.255.0');
  expect([first.yiaddr, String(first.options.get(12))]).toEqual(['192.168.48.6', 'printer']);

  await edit(samplePool({ ...config, cidr: '192.168.48.0/23', router: '192.168.49.1' }));
  const second = await offerWith('255.255.254.0');
  expect([second.yiaddr, second.options.get(3)]).toEqual(['192.168.48.6', ipBytes('192.168.49.1')]);
  await expect.poll(() => agent.host.addresses(), { timeout: 20_000 }).toEqual([`${SERVER}/23`]);
});
