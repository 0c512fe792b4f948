import { rm } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

const root = fileURLToPath(new URL('..', import.meta.url));

/** The Kubernetes client does not declare that its thousands of generated classes can be left out when unused. */
const shakeGenerated = {
  name: 'shake-generated',
  setup(bundler) {
    bundler.onResolve({ filter: /^\./ }, ({ path, resolveDir }) => {
      const file = resolve(resolveDir, path);
      return file.includes(join('client-node', 'dist', 'gen')) ? { path: file, sideEffects: false } : undefined;
    });
  },
};

/** An ES import of node:http runs its lazy getters, and on Node 24 those load all of undici. */
const requireHttp = {
  name: 'require-http',
  setup(bundler) {
    bundler.onResolve({ filter: /^(node:)?http$/ }, ({ kind }) =>
      kind === 'import-statement' ? { path: 'http', namespace: 'required' } : undefined,
    );
    bundler.onLoad({ filter: /./, namespace: 'required' }, () => ({
      contents: "module.exports = require('node:http');",
    }));
  },
};

await rm(`${root}dist`, { recursive: true, force: true });
await build({
  absWorkingDir: root,
  entryPoints: { main: 'src/cli/main.ts', 'scan-worker': 'src/server/scans/worker.ts' },
  outdir: 'dist',
  bundle: true,
  // Each dynamic import becomes a chunk, so CEL, ajv and node-forge load only when they are needed.
  splitting: true,
  format: 'esm',
  platform: 'node',
  target: 'node20',
  // The bundled CommonJS libraries require Node's own modules.
  banner: {
    js: "import { createRequire as __createRequire } from 'node:module'; const require = __createRequire(import.meta.url);",
  },
  // The source text stays in memory. Names are kept, for stack traces.
  minifyWhitespace: true,
  lineLimit: 200,
  // node-fetch loads 300 KB of it, to use only where Node has no URL class.
  alias: { 'whatwg-url': 'node:url' },
  // system-ca loads these native modules on macOS and Windows.
  external: ['@mongodb-js/macos-export-certificate-and-key', 'win-export-certificate-and-key'],
  plugins: [shakeGenerated, requireHttp],
  logLevel: 'warning',
});
