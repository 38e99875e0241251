import type { Command } from 'commander';
import { createProgram, runProgram } from '../shared/program.ts';
import { leaseTable, listLeases } from './leases.ts';
import { listPools, poolTable } from './pools.ts';
import { addRollbackCheck } from './rollback.ts';
import { openSession, withSessionFlags, type Flags, type Session } from './session.ts';
import { print, printList } from './terminal.ts';
import { diagnose } from './why/diagnose.ts';
import { renderDiagnosis } from './why/render.ts';

const program: Command = withSessionFlags(
  createProgram('kubectl-vmdhcp', 'Shows managed DHCP, and what is wrong.'),
).configureHelp({ showGlobalOptions: true });

const session = (): Session => openSession(program.opts<Flags>());

program
  .command('pools')
  .description("each pool's network, usage, state and agents")
  .argument('[pool]', 'NAME or NAMESPACE/NAME')
  .action(async (name: string | undefined) => {
    const current = session();
    printList(current, 'pools', await listPools(current, name), poolTable);
  });

program
  .command('leases')
  .description('address, MAC, VM and state, in address order')
  .argument('[pool]', 'NAME or NAMESPACE/NAME')
  .action(async (name: string | undefined) => {
    const current = session();
    printList(current, 'leases', await listLeases(current, name), leaseTable);
  });

program
  .command('why')
  .description('why a VM has no address; exits 0 if all is well, 1 if not')
  .argument('<vm>', 'NAME or NAMESPACE/NAME')
  .action(async (name: string) => {
    const current = session();
    const diagnosis = await diagnose(current, name);
    print(current, diagnosis, () => renderDiagnosis(diagnosis));
    process.exitCode = diagnosis.ok ? 0 : 1;
  });

addRollbackCheck(program, session);

// As under `| head`, when the reader has had enough.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') throw error;
  process.exit();
});

runProgram(program);
