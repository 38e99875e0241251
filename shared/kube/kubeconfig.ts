import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import { KubeConfig } from '@kubernetes/client-node';
import { InputError, messageOf } from '../errors.ts';

export interface KubeconfigOptions {
  /** A file, or several as in `KUBECONFIG`. */
  path?: string | undefined;
  context?: string | undefined;
}

/** Reads the given files, else the pod's service account, else `~/.kube/config`. */
export function loadKubeconfig({ path, context }: KubeconfigOptions = {}): KubeConfig {
  const config = new KubeConfig();
  const home = join(homedir(), '.kube', 'config');
  if (path) mergeFiles(config, path.split(delimiter).filter(Boolean));
  else if (process.env.KUBERNETES_SERVICE_HOST) config.loadFromCluster();
  else if (existsSync(home)) mergeFiles(config, [home]);
  else throw new InputError('not in a cluster, and no kubeconfig: give --kubeconfig or KUBECONFIG');

  if (context) config.setCurrentContext(context);
  const current = config.getCurrentContext();
  if (!current) throw new InputError('the kubeconfig has no current context; name one');
  if (!config.getContextObject(current)) {
    throw new InputError(`the kubeconfig has no context named ${current}`);
  }
  if (!URL.canParse(config.getCurrentCluster()?.server ?? '')) {
    throw new InputError(`context ${current} of the kubeconfig names no cluster with a server URL`);
  }
  return config;
}

/** As in kubectl, the first file to set a name wins, and a list may name missing files. */
function mergeFiles(config: KubeConfig, paths: string[]): void {
  const present = paths.filter((path) => existsSync(path));
  const parts = (present.length > 0 ? present : paths).map((path) => {
    const part = new KubeConfig();
    try {
      part.loadFromFile(path);
    } catch (error) {
      throw new InputError(`cannot read kubeconfig ${path}: ${messageOf(error)}`);
    }
    return part;
  });
  // Look-ups by name take the first match.
  config.loadFromOptions({
    clusters: parts.flatMap((part) => part.clusters),
    users: parts.flatMap((part) => part.users),
    contexts: parts.flatMap((part) => part.contexts),
    currentContext: parts.find((part) => part.currentContext)?.currentContext ?? '',
  });
}
