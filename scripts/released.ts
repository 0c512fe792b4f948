// The last release, built from git history. Tests run it beside this checkout to prove that an upgrade is safe.
import { mkdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { cached } from './control-plane/cache.ts';
import { must, run } from './control-plane/process.ts';

export const RELEASED = { version: '0.2.0', commit: '081474650b9ee5666e8cbbbd6f4ee06887926205' };
export const RELEASED_IS_MISSING = `this clone lacks release ${RELEASED.version} (commit ${RELEASED.commit.slice(0, 7)}); run git fetch --unshallow`;

const CHECKOUT = fileURLToPath(new URL('..', import.meta.url));

/** False in a shallow clone, and in a copy of the source without git. */
export function hasReleased(): Promise<boolean> {
  return run('git', ['cat-file', '-e', `${RELEASED.commit}^{commit}`], { cwd: CHECKOUT }).then(
    ({ code }) => code === 0,
    () => false,
  );
}

/** A folder in the cache with a release's files and its built `dist/`. */
export function releasedFolder(commit = RELEASED.commit): Promise<string> {
  return cached(`release-${commit.slice(0, 7)}`, async (cwd) => {
    await mkdir(cwd);
    const archive = join(cwd, 'source.tar');
    await must(run('git', ['archive', `--output=${archive}`, commit], { cwd: CHECKOUT }));
    await must(run('tar', ['-xf', archive], { cwd }));
    await must(run('npm', ['ci', '--include=dev', '--ignore-scripts', '--no-audit', '--no-fund'], { cwd }));
    await must(run(process.execPath, ['scripts/build.mjs'], { cwd }));
    // The bundle holds its dependencies.
    for (const spent of [archive, join(cwd, 'node_modules')]) await rm(spent, { recursive: true });
  });
}
