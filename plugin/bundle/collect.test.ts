import { expect, it } from 'vitest';
import { withoutScripts } from './collect.ts';

it('leaves a script out wherever it is stored, even a bad one, and keeps the rest', () => {
  const boot = { script: 'chain http://a/?token=hunter2', bios: 'pxelinux.0' };
  const message = 'boot.script does not start with the line #!ipxe';
  const annotations = {
    applied: JSON.stringify({ metadata: { dhcp: JSON.stringify({ boot }) } }),
    yaml: 'boot:\n  script: |\n    hunter2',
    other: 'mtu: 1400',
  };
  const optionSets = { key: JSON.stringify({ boot }) };
  const text = JSON.stringify(withoutScripts([{ annotations, boot, optionSets, message }]));
  expect(text).not.toContain('hunter2');
  for (const kept of ['pxelinux.0', 'mtu: 1400', message]) expect(text).toContain(kept);
});
