import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    projects: [{ test: { name: 'unit', include: ['{agent,controller,shared,lab}/**/*.test.ts'] } }],
  },
});
