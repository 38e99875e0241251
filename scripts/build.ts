// Bundles each program into one file with no run-time dependencies.
// Usage: npm run build [-- PROGRAM...]
import { chmod, rename } from 'node:fs/promises';
import { build, type Plugin } from 'esbuild';

const PROGRAMS: Record<string, string> = {
  'vm-dhcp-agent': 'agent/main.ts',
  'vm-dhcp-controller': 'controller/main.ts',
  'kubectl-vmdhcp': 'controller/plugin/main.ts',
};

/** Only `KubeConfig` is used; the generated clients around it would cost 70 MB of memory. */
const dropUnusedKubernetesClients: Plugin = {
  name: 'drop-unused-kubernetes-clients',
  setup(bundler) {
    bundler.onResolve({ filter: /./ }, async ({ path, importer, kind, resolveDir, pluginData }) => {
      const inside = [path, importer].some((file) => file.includes('@kubernetes/client-node'));
      if (!inside || pluginData) return undefined;
      const resolved = await bundler.resolve(path, { kind, resolveDir, pluginData: true });
      return { ...resolved, sideEffects: false };
    });
  },
};

async function bundle(program: string): Promise<void> {
  const entry = PROGRAMS[program];
  if (!entry) throw new Error(`no program named ${program}`);
  // Renamed into place, so that a program started during a build never reads half a file.
  const draft = `dist/.${program}.${process.pid}.cjs`;
  await build({
    entryPoints: [entry],
    outfile: draft,
    bundle: true,
    platform: 'node',
    target: 'node20',
    format: 'cjs',
    minifyWhitespace: true,
    minifySyntax: true,
    lineLimit: 200,
    banner: { js: '#!/usr/bin/env node' },
    plugins: [dropUnusedKubernetesClients],
    logLevel: 'warning',
  });
  await chmod(draft, 0o755);
  await rename(draft, `dist/${program}.cjs`);
}

const asked = process.argv.slice(2);
await Promise.all((asked.length > 0 ? asked : Object.keys(PROGRAMS)).map(bundle));
