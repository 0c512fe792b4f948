// `npm run release`: builds everything that a release consists of into release/, and publishes nothing.
import { createHash } from 'node:crypto';
import { mkdir, readdir, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { parse } from 'yaml';
import manifest from '../package.json' with { type: 'json' };
import lockfile from '../package-lock.json' with { type: 'json' };
import { messageOf } from '../src/util/errors.ts';
import { helmBinary } from './control-plane/binaries.ts';
import { must, run } from './control-plane/process.ts';
import { GENERATED } from './manifests/generated.ts';
import { CHART, renderInstall } from './manifests/render.ts';
import { inScratch } from './scratch.ts';

const CHECKOUT = fileURLToPath(new URL('..', import.meta.url));
const { name, version } = manifest;

try {
  const { values } = parseArgs({ options: { 'image-repository': { type: 'string' }, to: { type: 'string' } } });
  await checkVersions();
  await checkGenerated();
  const folder = await emptyFolder(values.to);
  await build(folder, values['image-repository']);
  console.log(`Built ${name} ${version} in ${folder}:\n  ${(await readdir(folder)).join('\n  ')}`);
} catch (error) {
  console.error(messageOf(error));
  process.exitCode = 1;
}

async function checkVersions(): Promise<void> {
  const chart = parse(await readFile(join(CHART, 'Chart.yaml'), 'utf8'));
  const others = {
    'version in package-lock.json': lockfile.version,
    'version in Chart.yaml': chart.version,
    'appVersion in Chart.yaml': chart.appVersion,
  };
  const differing = Object.entries(others).filter(([, other]) => other !== version);
  if (differing.length === 0) return;
  throw new Error(`package.json is at ${version}, but ${differing.map((entry) => entry.join(' is ')).join(', and ')}`);
}

/** These files ship inside the npm package and the chart. */
async function checkGenerated(): Promise<void> {
  for (const [file, generate] of Object.entries(GENERATED)) {
    if ((await readFile(file, 'utf8')) !== (await generate()))
      throw new Error(`${file} is out of date: run npm run manifests`);
  }
}

/** release/ is emptied first. A folder that the user names is never emptied, so it has to be empty already. */
async function emptyFolder(named: string | undefined): Promise<string> {
  const folder = resolve(named ?? join(CHECKOUT, 'release'));
  if (named === undefined) await rm(folder, { recursive: true, force: true });
  await mkdir(folder, { recursive: true });
  if ((await readdir(folder)).length > 0) throw new Error(`${folder} is not empty`);
  return folder;
}

async function build(folder: string, repository: string | undefined): Promise<void> {
  await writeFile(join(folder, 'install.yaml'), await renderInstall(repository ? { image: { repository } } : {}));

  // Helm and npm give their archives the same name.
  await must(run(await helmBinary(3), ['package', CHART, `--destination=${folder}`]));
  await rename(join(folder, `${name}-${version}.tgz`), join(folder, `${name}-chart-${version}.tgz`));
  await must(run('npm', ['pack', `--pack-destination=${folder}`], { cwd: CHECKOUT }));

  await writeFile(join(folder, `${name}-${version}.cdx.json`), await billOfMaterials());
  await writeFile(join(folder, 'SHA256SUMS'), await checksums(folder));
}

/** In the format that `sha256sum --check` reads. */
async function checksums(folder: string): Promise<string> {
  let lines = '';
  for (const file of await readdir(folder)) {
    const bytes = await readFile(join(folder, file));
    lines += `${createHash('sha256').update(bytes).digest('hex')}  ${file}\n`;
  }
  return lines;
}

/**
 * The packages that the program depends on, in CycloneDX. npm is shown a copy of the project without its development
 * tools, because `--omit=dev` also leaves out the packages that those tools share with the program.
 */
function billOfMaterials(): Promise<string> {
  const program = { ...manifest, devDependencies: {} };
  return inScratch(async (scratch) => {
    // npm names the result after the folder.
    const cwd = join(scratch, name);
    await mkdir(cwd);
    await writeFile(join(cwd, 'package.json'), JSON.stringify(program));
    const packages = Object.fromEntries(Object.entries(lockfile.packages).filter(([, locked]) => !('dev' in locked)));
    await writeFile(
      join(cwd, 'package-lock.json'),
      JSON.stringify({ ...lockfile, packages: { ...packages, '': program } }),
    );
    const flags = ['--sbom-format=cyclonedx', '--sbom-type=application', '--package-lock-only'];
    return must(run('npm', ['sbom', ...flags], { cwd }));
  });
}
