import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    globalSetup: ['test/support/redis-setup.ts'],
    // Tests wait for events, never for a fixed time, so these only bound a hang.
    testTimeout: 90_000,
    hookTimeout: 60_000,
    maxWorkers: 3,
    // Loading the source anew for each file took an eighth of the suite's time. A test must undo what it stubs.
    isolate: false,
    restoreMocks: true,
    unstubEnvs: true,
  },
});
