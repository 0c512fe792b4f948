import { existsSync } from 'node:fs';
import { delimiter, join, resolve } from 'node:path';
import { cached } from './cache.ts';
import { downloadHelm, downloadKubernetes } from './downloads.ts';
import { must, run } from './process.ts';

const REQUESTED = process.env.KUBERNETES_VERSION?.replace(/^v/, '') || '1.34';
/** The conda-forge builds that CI runs on. */
const TESTED_PATCHES: Record<string, string> = { '1.30': '1.30.3', '1.34': '1.34.3' };
const HELM_VERSIONS = { 3: '3.19.0', 4: '4.2.0' };

export const KUBERNETES_VERSION = TESTED_PATCHES[REQUESTED] ?? REQUESTED;
export type HelmMajor = keyof typeof HELM_VERSIONS;

export async function kubernetesBinary(
  name: 'etcd' | 'kube-apiserver' | 'kube-controller-manager' | 'kubectl',
): Promise<string> {
  const bin = await kubernetesBin();
  if (!existsSync(join(bin, name))) {
    throw new Error(`${bin} has no ${name}. Add it there, or install micromamba and leave KUBEBUILDER_ASSETS unset.`);
  }
  return join(bin, name);
}

/** The folder that holds the control plane's programs. It may lack kube-controller-manager, as envtest's does. */
export async function kubernetesBin(): Promise<string> {
  if (process.env.KUBEBUILDER_ASSETS) return resolve(process.env.KUBEBUILDER_ASSETS);
  if (!/^1\.\d+(\.\d+)?$/.test(REQUESTED)) {
    throw new Error(`KUBERNETES_VERSION must be like 1.30 or 1.30.3, not ${JSON.stringify(REQUESTED)}`);
  }
  if (!findConda()) return cached(`envtest-${REQUESTED}`, (bin) => downloadKubernetes(REQUESTED, bin));
  const packages = ['server', 'client'].map((part) => `kubernetes-${part}=${KUBERNETES_VERSION}`);
  return condaBin(`kubernetes-${KUBERNETES_VERSION}`, [...packages, 'etcd=3.4.16']);
}

export async function helmBinary(major: HelmMajor): Promise<string> {
  const version = HELM_VERSIONS[major];
  const bin = findConda()
    ? condaBin(`helm-${version}`, [`kubernetes-helm=${version}`])
    : cached(`helm-release-${version}`, (folder) => downloadHelm(version, folder));
  return join(await bin, 'helm');
}

/** The `bin` folder of a cached conda-forge environment. */
export async function condaBin(name: string, packages: string[]): Promise<string> {
  const prefix = await cached(name, async (folder) => {
    const conda = findConda();
    if (!conda) throw new Error(`installing ${packages.join(', ')} needs micromamba, mamba or conda on PATH`);
    await must(run(conda, ['create', '-y', '-p', folder, '--override-channels', '-c', 'conda-forge', ...packages]));
  });
  return join(prefix, 'bin');
}

/** After their shell set-up these are functions, and only MAMBA_EXE or CONDA_EXE names the program. */
export function findConda(): string | undefined {
  const named = [process.env.MAMBA_EXE, process.env.CONDA_EXE].filter((file) => file && existsSync(file));
  return [...['micromamba', 'mamba', 'conda'].map(onPath), ...named].find(Boolean);
}

export function onPath(program: string): string | undefined {
  const folders = (process.env.PATH ?? '').split(delimiter);
  return folders.map((folder) => resolve(folder, program)).find((file) => existsSync(file));
}
