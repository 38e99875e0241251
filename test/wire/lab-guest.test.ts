import { expect, test } from 'vitest';
import { bootGuest, createGuest, createVlan } from '../../lab/index.ts';
import { testLab } from '../../lab/testing.ts';

test("with no server on the VLAN, the lab's guests have no address", async () => {
  const lab = testLab();
  const vm = { vlan: await createVlan(lab), mac: '02:00:00:00:00:01', address: '192.168.48.101' };
  expect(await (await createGuest(lab, vm)).addresses()).toEqual([]);
  await expect(bootGuest(lab, { ...vm, timeoutMs: 500 })).rejects.toThrow(/has an address/);
});
