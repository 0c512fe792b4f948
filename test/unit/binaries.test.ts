import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, readdir, readFile, realpath, rm, writeFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterEach, beforeEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { stringify } from 'yaml';
import { cached } from '../../scripts/control-plane/cache.ts';
import { downloadHelm, downloadKubernetes } from '../../scripts/control-plane/downloads.ts';
import { must, run, startDaemon } from '../../scripts/control-plane/process.ts';

const ARCH = process.arch === 'x64' ? 'amd64' : process.arch;
const PLATFORM = `${process.platform}-${ARCH}`;

let dir = '';
beforeEach(async () => {
  dir = await mkdtemp(join(tmpdir(), 'crd-keeper-binaries-'));
  vi.stubEnv('XDG_CACHE_HOME', dir);
  vi.spyOn(console, 'error').mockImplementation(() => {});
});
afterEach(async () => {
  vi.unstubAllEnvs();
  vi.restoreAllMocks();
  // Later files must not get a module that was loaded under this environment.
  vi.resetModules();
  await rm(dir, { recursive: true });
});

async function writeProgram(folder, name, script) {
  await mkdir(folder, { recursive: true });
  await writeFile(join(folder, name), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
}

describe('the cache', () => {
  const install = (text) => (folder) => writeProgram(folder, 'tool', `echo ${text}`);
  const output = (folder) => must(run(join(folder, 'tool'), []));

  /** Another process, which has made half an install and finishes when `go` exists. */
  async function slowInstaller(go) {
    const script = `
      import { existsSync, mkdirSync } from 'node:fs';
      import { cached } from './scripts/control-plane/cache.ts';
      import { waitFor } from './scripts/control-plane/process.ts';
      await cached('tool', async (folder) => {
        mkdirSync(folder);
        console.log('half way');
        await waitFor('go', async () => existsSync(${JSON.stringify(go)}));
      });`;
    const installer = startDaemon(process.execPath, ['--import=tsx', '--input-type=module', '-e', script]);
    onTestFinished(() => installer.stop());
    await expect.poll(installer.output).toContain('half way');
    return installer;
  }

  test('installs once', async () => {
    const counted = vi.fn(install('first'));
    await Promise.all([cached('tool', counted), cached('tool', counted)]);
    expect(await output(await cached('tool', counted))).toBe('first\n');
    expect(counted).toHaveBeenCalledOnce();
  });

  test('keeps nothing of a failed install, and tries again', async () => {
    const failing = (folder) => install('half')(folder).then(() => Promise.reject(new Error('disk full')));
    await expect(cached('tool', failing)).rejects.toThrow('disk full');
    expect(await readdir(join(dir, 'crd-keeper'))).toEqual([]);
    expect(await output(await cached('tool', install('whole')))).toBe('whole\n');
  });

  test('does not use an install that was killed', async () => {
    await (await slowInstaller(join(dir, 'never'))).stop();
    expect(await output(await cached('tool', install('whole')))).toBe('whole\n');
  });

  test('keeps the first of two concurrent installs to finish', async () => {
    const slow = await slowInstaller(join(dir, 'go'));
    const folder = await cached('tool', install('quick'));
    await writeFile(join(dir, 'go'), '');
    expect(await slow.exited).toBe(0);
    expect(await output(folder)).toBe('quick\n');
    expect(await readdir(join(dir, 'crd-keeper'))).toHaveLength(2);
  });

  test('installs again when the files were removed', async () => {
    await rm(await realpath(await cached('tool', install('first'))), { recursive: true });
    expect(await output(await cached('tool', install('second')))).toBe('second\n');
  });
});

describe('choosing a source', () => {
  async function binariesWith(env) {
    const unset = { KUBEBUILDER_ASSETS: '', KUBERNETES_VERSION: '', MAMBA_EXE: '', CONDA_EXE: '' };
    for (const [name, value] of Object.entries({ ...unset, ...env })) vi.stubEnv(name, value);
    vi.resetModules();
    return import('../../scripts/control-plane/binaries.ts');
  }

  test('KUBEBUILDER_ASSETS comes first, and what it lacks is named', async () => {
    await writeProgram(dir, 'etcd', '');
    const { kubernetesBinary } = await binariesWith({ KUBEBUILDER_ASSETS: dir });
    expect(await kubernetesBinary('etcd')).toBe(join(dir, 'etcd'));
    await expect(kubernetesBinary('kube-controller-manager')).rejects.toThrow(`${dir} has no kube-controller-manager`);
  });

  test.for([
    ['micromamba', '1.30', '1.30.3'],
    ['mamba', 'v1.31.2', '1.31.2'],
    ['conda', '1.32', '1.32'],
  ])('%s is asked for Kubernetes %s from conda-forge alone', async ([conda, requested, version]) => {
    await writeProgram(join(dir, 'path'), conda, '/bin/mkdir -p "$4/bin"; echo "$@" >"$4/bin/etcd"');
    const { kubernetesBinary } = await binariesWith({ PATH: join(dir, 'path'), KUBERNETES_VERSION: requested });
    expect(await readFile(await kubernetesBinary('etcd'), 'utf8')).toContain(
      `--override-channels -c conda-forge kubernetes-server=${version} kubernetes-client=${version} `,
    );
  });

  test('a version that is not one is refused', async () => {
    const { kubernetesBinary } = await binariesWith({ KUBERNETES_VERSION: '../latest' });
    await expect(kubernetesBinary('etcd')).rejects.toThrow('KUBERNETES_VERSION must be like 1.30 or 1.30.3');
  });
});

describe('downloads', () => {
  const hash = (algorithm, bytes) => createHash(algorithm).update(bytes).digest('hex');
  const CONTROLLERS = `/v1.30.10/bin/linux/${ARCH}/kube-controller-manager`;
  const HELM = `/helm-v3.19.0-${PLATFORM}.tar.gz`;

  async function archive(folder, program, text) {
    await writeProgram(join(dir, folder), program, `echo ${text}`);
    await must(run('tar', ['-czf', 'archive.tgz', folder], { cwd: dir }));
    return readFile(join(dir, 'archive.tgz'));
  }

  /** A loopback server laid out like the makers' own. */
  async function publisher() {
    const files = {};
    const server = createServer(({ url }, response) => response.writeHead(url in files ? 200 : 404).end(files[url]));
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void server.close());
    const origin = `http://127.0.0.1:${server.address().port}`;
    const releases = {};
    for (const release of ['v1.30.10', 'v1.30.2', 'v1.30.11-rc.0', 'v1.31.0']) {
      const bytes = await archive('controller-tools/envtest', 'etcd', release);
      files[`/${release}`] = bytes;
      const entry = { hash: hash('sha512', bytes), selfLink: `${origin}/${release}` };
      releases[release] = { [`envtest-${release}-${PLATFORM}.tar.gz`]: entry };
    }
    files['/index'] = stringify({ releases });
    files[CONTROLLERS] = '#!/bin/sh\necho controllers\n';
    files[HELM] = await archive(PLATFORM, 'helm', 'helm');
    for (const file of [CONTROLLERS, HELM]) files[`${file}.sha256`] = `${hash('sha256', files[file])}\n`;
    const sources = { envtestIndex: `${origin}/index`, kubernetes: origin, helm: origin };
    return {
      files,
      kubernetes: (version) => cached('tools', (bin) => downloadKubernetes(version, bin, sources)),
      helm: (version) => cached('tools', (bin) => downloadHelm(version, bin, sources)),
    };
  }

  test.for(['1.30', '1.30.10'])('Kubernetes %s', async (version) => {
    const bin = await (await publisher()).kubernetes(version);
    expect(await must(run(join(bin, 'etcd'), []))).toBe('v1.30.10\n');
    expect(existsSync(join(bin, 'kube-controller-manager'))).toBe(process.platform === 'linux');
  });

  test('Helm', async () => {
    const bin = await (await publisher()).helm('3.19.0');
    expect(await must(run(join(bin, 'helm'), []))).toBe('helm\n');
  });

  test.for([
    ['/v1.30.10', 'kubernetes', '1.30'],
    [HELM, 'helm', '3.19.0'],
    ...(process.platform === 'linux' ? [[CONTROLLERS, 'kubernetes', '1.30']] : []),
  ])('a changed %s is refused, and nothing is kept', async ([file, tool, version]) => {
    const server = await publisher();
    server.files[file] = server.files['/v1.31.0'];
    await expect(server[tool](version)).rejects.toThrow(`${file} does not match its published`);
    expect(await readdir(join(dir, 'crd-keeper'))).toEqual([]);
  });

  test('a version that is not published is named', async () => {
    const server = await publisher();
    await expect(server.kubernetes('1.3')).rejects.toThrow(`lists no Kubernetes 1.3 for ${PLATFORM}`);
    await expect(server.helm('3.0.0')).rejects.toThrow(/cannot download .*helm-v3\.0\.0.*status 404/);
  });
});
