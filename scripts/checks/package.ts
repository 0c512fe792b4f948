// Builds a release and checks its files. Then installs the package outside the checkout, in each way that the docs give.
import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import manifest from '../../package.json' with { type: 'json' };
import lockfile from '../../package-lock.json' with { type: 'json' };
import { helmBinary } from '../control-plane/binaries.ts';
import { must, run } from '../control-plane/process.ts';
import { inScratch } from '../scratch.ts';

/** The last commit, without uncommitted changes. */
const GIT_URL = `git+${pathToFileURL(process.cwd())}#${(await must(run('git', ['rev-parse', 'HEAD']))).trim()}`;

const { name, version } = manifest;

const npm = (cwd: string, ...args: string[]): Promise<string> =>
  must(run('npm', [...args, '--no-audit', '--no-fund'], { cwd }));

await inScratch(async (prefix) => {
  console.log('Building a release');
  const release = join(prefix, 'release');
  const flags = [`--to=${release}`, '--image-repository=registry.example.com/crd-keeper'];
  await must(run('npm', ['run', 'release', '--', ...flags]));
  await checkRelease(release);

  console.log("Installing globally from the release's tarball");
  await npm(prefix, 'install', '--global', `--prefix=${prefix}`, join(release, `${name}-${version}.tgz`));
  await exercise(prefix, 'bin', 'lib/node_modules');
});

await inScratch(async (project) => {
  console.log('Installing into a project from a git URL');
  await npm(project, 'install', `--prefix=${project}`, GIT_URL);
  await exercise(project, 'node_modules/.bin', 'node_modules');
});

async function checkRelease(release: string): Promise<void> {
  const [tarball, sbom, chart] = [
    `${name}-${version}.tgz`,
    `${name}-${version}.cdx.json`,
    `${name}-chart-${version}.tgz`,
  ];
  const verified = await must(run('sha256sum', ['--check', 'SHA256SUMS'], { cwd: release }));
  assert.deepEqual(
    verified.trim().split('\n').sort(),
    [tarball, sbom, chart, 'install.yaml'].map((file) => `${file}: OK`).sort(),
  );

  const installYaml = await readFile(join(release, 'install.yaml'), 'utf8');
  assert.ok(installYaml.includes(`image: "registry.example.com/crd-keeper:${version}"`));
  const rendered = await must(run(await helmBinary(3), ['template', join(release, chart), '--kube-version=1.30.0']));
  assert.ok(rendered.includes(`image: "crd-keeper:${version}"`));

  const { metadata, components } = JSON.parse(await readFile(join(release, sbom), 'utf8'));
  assert.deepEqual([metadata.component.name, metadata.component.version], [name, version]);
  const needed = Object.entries<{ version: string; dev?: boolean }>(lockfile.packages)
    .filter(([path, { dev }]) => path !== '' && !dev)
    .map(([path, locked]) => `${path.split('node_modules/').at(-1)}@${locked.version}`);
  assert.deepEqual(
    new Set(components.map((component: { 'bom-ref': string }) => component['bom-ref'])),
    new Set(needed),
  );
}

async function exercise(cwd: string, bin: string, modules: string): Promise<void> {
  for (const program of Object.keys(manifest.bin)) {
    assert.equal(await must(run(join(cwd, bin, program), ['--version'], { cwd })), `${version}\n`);
  }
  // This command's code is in a chunk that loads on demand.
  await must(run(join(cwd, bin, 'crd-keeper'), ['certs'], { cwd }));
  assert.match(await readFile(join(cwd, 'certs/tls.crt'), 'utf8'), /BEGIN CERTIFICATE/);
  for (const file of ['manifests/install.yaml', 'manifests/chart/templates/_helpers.tpl', 'docs/install.md']) {
    assert.ok(existsSync(join(cwd, modules, name, file)), `the package lacks ${file}`);
  }
}
