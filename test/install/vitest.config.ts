import { defineConfig } from "vitest/config";

// These rebuild dist/ and need the registry, so they run apart from the rest.
export default defineConfig({
  test: { include: ["test/install/*.test.ts"], testTimeout: 600_000, hookTimeout: 600_000, fileParallelism: false },
});
