import { defineConfig } from 'vitest/config';

const shared = {
  maxConcurrency: 12,
  testTimeout: 120_000,
  hookTimeout: 300_000,
  expect: { poll: { timeout: 30_000, interval: 100 } },
};

export default defineConfig({
  test: {
    // An end-to-end file boots its own control plane, and spends most of its time waiting for it.
    maxWorkers: 3,
    globalSetup: 'test/support/build.ts',
    projects: [
      { test: { ...shared, name: 'unit', include: ['test/unit/**/*.test.ts'] } },
      {
        test: {
          ...shared,
          name: 'e2e',
          include: ['test/e2e/**/*.test.ts'],
          globalSetup: 'test/support/fetch-binaries.ts',
        },
      },
    ],
  },
});
