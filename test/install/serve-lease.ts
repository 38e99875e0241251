// Runs in the sandbox: an installed agent must give a real client its address.
// Usage: serve-lease.ts AGENT
import assert from 'node:assert';
import { bootGuest, createHost, createVlan, Lab } from '../../lab/index.ts';
import { poolManifest } from '../../lab/objects.ts';

const [mac, address] = ['02:00:00:00:00:01', '192.168.48.101'];
const pool = {
  ...poolManifest('net-48', { cidr: '192.168.48.0/24', serverIP: '192.168.48.2' }),
  status: { ipv4: { allocated: { [address]: mac } } },
};

const lab = new Lab();
try {
  const vlan = await createVlan(lab);
  const host = await createHost(lab, { vlan });
  const file = lab.file('pool.json', JSON.stringify(pool));
  host.spawn([process.argv[2] ?? '', '--pool-file', file], { cwd: lab.directory() });
  assert.equal(await bootGuest(lab, { vlan, mac }), address);
} catch (error) {
  console.error(await lab.report());
  throw error;
} finally {
  await lab.close();
}
