import { defineConfig } from 'vitest/config';

// `npm run test:cluster` runs these files, one after another on one cluster. The checkout is read-only there.
export default defineConfig({
  cacheDir: '/tmp/vite',
  test: {
    include: ['test/cluster/*.test.ts'],
    globalSetup: 'test/cluster/support/setup.ts',
    reporters: 'verbose',
    fileParallelism: false,
    testTimeout: 400_000,
    hookTimeout: 400_000,
  },
});
