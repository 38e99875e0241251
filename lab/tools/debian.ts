import { InputError } from '../../shared/errors.ts';
import { runVisibly } from '../system/process.ts';
import { IS_ROOT } from '../system/sandbox.ts';

// policy-rc.d keeps services from starting now, and the preset from being enabled for the next boot.
const INSTALL = `
  set -e
  policy=/usr/sbin/policy-rc.d preset=/run/systemd/system-preset/00-vm-dhcp-lab.preset
  [ -e $policy ] && policy=
  log=$(mktemp)
  trap 'rm -f $policy $preset $log' EXIT
  trap 'exit 130' INT TERM HUP
  [ -z "$policy" ] || { printf '#!/bin/sh\\nexit 101\\n' > $policy; chmod +x $policy; }
  mkdir -p \${preset%/*}
  echo 'disable *' > $preset
  export DEBIAN_FRONTEND=noninteractive SYSTEMD_OFFLINE=1 NEEDRESTART_SUSPEND=1
  apt-get update > $log 2>&1 || true
  apt-get -o DPkg::Lock::Timeout=300 install --yes --no-remove --no-install-recommends "$@" \\
    >> $log 2>&1 || { tail -n 20 $log >&2; exit 1; }
`;

export async function installFromDebian(packages: string[]): Promise<void> {
  if (packages.length === 0) return;
  const names = packages.join(' ');
  console.log(`Installing with ${IS_ROOT ? '' : 'sudo '}apt-get, starting no service: ${names}`);
  const command = [...(IS_ROOT ? [] : ['sudo']), 'sh', '-c', INSTALL, 'install', ...packages];
  const status = await runVisibly(command).catch(() => 1);
  if (status !== 0) throw new InputError(`could not install; as root, apt-get install ${names}`);
}
