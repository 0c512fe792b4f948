import { basename, dirname, resolve } from 'node:path';
import { quoted } from '../kube/command.ts';
import { type ChartOptions, isChart, renderChart } from './chart.ts';
import type { AskCapabilities } from './gitops/installer.ts';
import { findKustomization, KUSTOMIZATION_FILES, renderKustomization } from './kustomize.ts';
import { type FolderContents, type Input, listFiles, readInputs } from './read-input.ts';

/** Git's own folder, and the folders through which the kubelet updates a mounted ConfigMap. */
const NEVER_MANIFESTS = /^\.(git$|\.)/;
/** The sources of other tools that generate manifests. */
const GENERATOR = /\.(jsonnet|cue)$|\.ya?ml\.(gotmpl|tmpl|tpl|j2)$/;

/** The files, kustomizations or chart that hold the new CRDs. */
export interface InputOptions extends ChartOptions {
  filename?: string[];
  kustomize?: string[];
}

/** The text of some paths, before it is parsed. */
export interface Gathered extends FolderContents {
  inputs: Input[];
}

export async function gather(paths: string[], kustomizations: string[] = []): Promise<Gathered> {
  const listing = await listFiles(paths);
  const inputs = await readInputs(listing.files);
  for (const folder of new Set(kustomizations)) inputs.push(await renderKustomization(folder));
  return { ...listing, inputs };
}

/** An earlier state, read like the new input: a kustomization or a chart is rendered if that is one too. */
export async function gatherEarlier(
  paths: string[],
  options: InputOptions,
  capabilities?: AskCapabilities,
): Promise<Gathered> {
  const kustomizations = options.kustomize ? paths.filter(findKustomization) : [];
  const charts = options.chart ? paths.filter(isChart) : [];
  const files = paths.filter((path) => !kustomizations.includes(path) && !charts.includes(path));
  const gathered = await gather(files, kustomizations);
  for (const chart of new Set(charts)) {
    const earlier = { ...options, ...(await capabilities?.()), version: undefined, repo: undefined };
    gathered.inputs.push(...(await renderChart(chart, earlier)));
  }
  return gathered;
}

/** Leaves out the files that something else accounts for. They are given by their absolute paths. */
export function without({ files, passedOver, inputs }: Gathered, covered: Set<string>): Gathered {
  const stays = (file: string): boolean => !covered.has(resolve(file));
  return {
    files: files.filter(stays),
    passedOver: passedOver.filter(({ path }) => stays(path)),
    inputs: inputs.filter(({ file, rendered }) => rendered || !file || stays(file)),
  };
}

/** What stands among the files, and decides what is applied without being rendered here. */
export function unrenderedNotes({ files, passedOver }: FolderContents): string[] {
  return [...files, ...passedOver.map(({ path }) => path)].flatMap((path) => {
    const [folder, name] = [dirname(path), basename(path)];
    if (name === 'Chart.yaml') return `the chart in ${folder} was not rendered: use ${quoted('--chart', folder)}`;
    if (GENERATOR.test(name)) return `${path} was not rendered: pipe what it generates into -f -`;
    if (!KUSTOMIZATION_FILES.includes(name)) return [];
    return `the kustomization in ${folder} was not rendered, so its resources and patches were not checked: use ${quoted('-k', folder)}`;
  });
}

/** All that the folders hold and that was not read, since it may hold or change a CRD. */
export function unreadNotes(listing: FolderContents): string[] {
  const links = listing.passedOver.filter(({ as }) => as === 'link').map(({ path }) => path);
  const hidden = listing.passedOver
    .filter(({ path, as }) => as === 'hidden' && !NEVER_MANIFESTS.test(basename(path)))
    .map(({ path }) => path);
  return [
    ...unrenderedNotes(listing),
    ...links.map((path) => `${path} was not checked, because a link to a folder is followed only if -f names it`),
    ...(hidden.length > 0 ? [`hidden files and folders were not checked: ${hidden.join(', ')}`] : []),
  ];
}
