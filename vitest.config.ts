import { defineConfig } from 'vitest/config';
import type { ProjectConfig } from 'vitest/node';

/** Suites that start processes. `npm test` gives them their tools and their sandbox. */
const endToEnd = (name: string, options: ProjectConfig) => ({
  test: { name, include: [`test/${name}/**/*.test.ts`], hookTimeout: 300_000, ...options },
});

export default defineConfig({
  test: {
    projects: [
      {
        test: { name: 'unit', include: ['{agent,controller,shared,lab,test/bench}/**/*.test.ts'] },
      },
      endToEnd('wire', { testTimeout: 120_000, maxWorkers: 3 }),
      endToEnd('cluster', { testTimeout: 120_000, maxWorkers: 2 }),
      endToEnd('install', { testTimeout: 300_000, maxWorkers: 2 }),
      endToEnd('nodes', { testTimeout: 400_000, maxWorkers: 1, isolate: false }),
    ],
  },
});
