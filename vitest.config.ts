import { defineConfig } from 'vitest/config';

const project = (name: string, options = {}) => ({
  test: {
    name,
    include: [`test/${name}/**/*.test.ts`],
    // The tests of writes that are in flight set their own time.
    env: { CRD_KEEPER_TEST_IN_FLIGHT_MS: '0' },
    // A worker keeps its modules from one file to the next, and with them its control plane.
    isolate: false,
    setupFiles: 'test/support/watchdog.mjs',
    maxConcurrency: 12,
    testTimeout: 120_000,
    hookTimeout: 300_000,
    expect: { poll: { timeout: 30_000, interval: 100 } },
    ...options,
  },
});

const ON_A_CONTROL_PLANE = { globalSetup: 'test/support/fetch-binaries.ts' };

export default defineConfig({
  test: {
    // An end-to-end file spends much of its time waiting for its control plane.
    maxWorkers: 3,
    globalSetup: ['test/support/build.ts', 'test/support/temporary-folder.ts'],
    projects: [project('unit'), project('e2e', ON_A_CONTROL_PLANE), project('slow', ON_A_CONTROL_PLANE)],
  },
});
