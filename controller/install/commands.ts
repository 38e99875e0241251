import type { Command } from 'commander';
import { connect } from '../../shared/kube/client.ts';
import { loadKubeconfig } from '../../shared/kube/kubeconfig.ts';
import { createLogger } from '../../shared/log.ts';
import { VERSION, type ServerFlags } from '../../shared/program.ts';
import { applyCrds, removeGoWebhooks } from './prepare.ts';

/** `program` supplies `--kubeconfig` and `--kubecontext`, and must have no required option. */
export function addInstallCommands(program: Command): void {
  program
    .command('prepare-cluster')
    .description("apply the CRDs and remove the Go controller's webhook configurations")
    .option(
      '--go-webhook <name>',
      'the name of those configurations',
      'harvester-vm-dhcp-controller-webhook',
    )
    .action(async (_own, command: Command) => {
      const flags = command.optsWithGlobals<ServerFlags & { goWebhook: string }>();
      const log = createLogger(flags);
      const config = loadKubeconfig({ path: flags.kubeconfig, context: flags.kubecontext });
      const client = connect(config, `vm-dhcp-controller/${VERSION}`);
      await applyCrds(client, log);
      await removeGoWebhooks(client, flags.goWebhook, log);
    });
}
