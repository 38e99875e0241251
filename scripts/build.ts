// Bundles each program into one file with no run-time dependencies.
// Usage: npm run build [-- PROGRAM...]
import { chmod, rename } from 'node:fs/promises';
import { build, type Plugin } from 'esbuild';

const PROGRAMS: Record<string, string> = {
  'vm-dhcp-agent': 'agent/main.ts',
  'vm-dhcp-controller': 'controller/main.ts',
  'kubectl-vmdhcp': 'controller/plugin/main.ts',
};

const KUBECONFIG_MODULE = './node_modules/@kubernetes/client-node/dist/config.js';

/**
 * Of client-node only `KubeConfig` is used, and its generated clients would cost 70 MB of memory.
 * These stand in for the modules through which they, and an old `fetch` that makes Node print a
 * deprecation warning, would be pulled in.
 */
const SUBSTITUTES: Record<string, string> = {
  '@kubernetes/client-node': `export { KubeConfig } from '${KUBECONFIG_MODULE}';`,
  './gen/index.js': `
    function unavailable() { throw new Error('the generated API clients are not bundled'); }
    export { unavailable as createConfiguration, unavailable as ServerConfiguration };`,
  'node-fetch': 'export function Headers(init) { return new globalThis.Headers(init); }',
};

const keepOnlyKubeConfig: Plugin = {
  name: 'keep-only-kubeconfig',
  setup(bundler) {
    const namespace = 'substitute';
    bundler.onResolve({ filter: /client-node$|^\.\/gen\/index\.js$|^node-fetch$/ }, ({ path }) => ({
      path,
      namespace,
    }));
    bundler.onLoad({ filter: /./, namespace }, ({ path }) => ({
      contents: SUBSTITUTES[path],
      resolveDir: '.',
    }));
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
    plugins: [keepOnlyKubeConfig],
    logLevel: 'warning',
  });
  await chmod(draft, 0o755);
  await rename(draft, `dist/${program}.cjs`);
}

const asked = process.argv.slice(2);
await Promise.all((asked.length > 0 ? asked : Object.keys(PROGRAMS)).map(bundle));
