import { existsSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { all, any, flag, list, struct, text } from '../../kube/documents/crd-shape.ts';
import { stringifyExact } from '../../kube/documents/exact-json.ts';
import { parseValue } from '../../kube/documents/parse.ts';
import { isObject } from '../../kube/json.ts';
import { argoCdOwner } from '../../kube/ownership.ts';
import type { Json, ObjectMeta } from '../../kube/types.ts';
import { matches } from '../../util/patterns.ts';
import type { HelmFlags } from '../chart.ts';
import { isFile } from '../checkout.ts';
import { findKustomization } from '../kustomize.ts';
import { type Input, listFiles } from '../read-input.ts';
import { requireCheckout } from './git.ts';
import { type Installer, type Render, shaped } from './installer.ts';
import type { Reading } from './reading.ts';
import { type ChartSource, chartRenderer, localChart, type RemoteChart, type ValuesFile } from './render-chart.ts';
import { PATCHES, pathRenderer } from './render-path.ts';

interface HelmSource {
  releaseName?: string;
  namespace?: string;
  kubeVersion?: string;
  apiVersions?: string[];
  valueFiles?: string[];
  values?: string;
  valuesObject?: object;
  parameters?: { name?: string; value?: string; forceString?: boolean }[];
  fileParameters?: { name?: string; path?: string }[];
  ignoreMissingValueFiles?: boolean;
  skipCrds?: boolean;
}

interface ApplicationSource {
  repoURL?: string;
  targetRevision?: string;
  chart?: string;
  path?: string;
  ref?: string;
  helm?: HelmSource;
  kustomize?: { patches?: object[]; components?: string[] };
  directory?: { recurse?: boolean; include?: string; exclude?: string };
  plugin?: object;
}

interface ApplicationSpec {
  source?: ApplicationSource;
  sources?: ApplicationSource[];
  sourceHydrator?: object;
  destination?: { namespace?: string };
  syncPolicy?: { automated?: { prune?: boolean } };
}

/** What every source of one Application is rendered with. */
interface Application {
  reading: Reading;
  name: string;
  /** Its name with its own namespace, as Argo CD writes it outside its own. */
  fullName: string;
  namespace: string;
  sources: ApplicationSource[];
}

const SOURCE = struct({
  ...all(text, 'repoURL targetRevision chart path ref'),
  helm: struct({
    ...all(text, 'releaseName namespace kubeVersion values'),
    ...all(list(text), 'apiVersions valueFiles'),
    ...all(flag, 'ignoreMissingValueFiles skipCrds'),
    valuesObject: any,
    parameters: list(struct({ ...all(text, 'name value'), forceString: flag })),
    fileParameters: list(struct(all(text, 'name path'))),
  }),
  kustomize: struct({ patches: PATCHES, components: list(text) }),
  directory: struct({ recurse: flag, ...all(text, 'include exclude') }),
  plugin: any,
});
const SPEC = struct({
  source: SOURCE,
  sources: list(SOURCE),
  sourceHydrator: any,
  destination: struct({ namespace: text }),
  syncPolicy: struct({ automated: struct({ prune: flag }) }),
});

/** An Application, as Argo CD syncs it. It only runs `helm template`, so there is no release, and `crds/` is applied. */
export function argoApplication({ name, namespace }: ObjectMeta, written: unknown, reading: Reading): Installer {
  const spec = reading.record(shaped<ApplicationSpec>(written, SPEC, 'spec'));
  const sources = spec.sources ?? (spec.source ? [spec.source] : []);
  const application = {
    reading,
    name,
    fullName: `${namespace}_${name}`,
    namespace: spec.destination?.namespace ?? 'default',
    sources,
  };
  // An Application outside Argo CD's own namespace is tracked as `namespace_name`.
  const owns = (live: ObjectMeta): boolean => argoCdOwner(live)?.split('_').at(-1) === name;
  return {
    whyNotUninstalled: 'Argo CD deletes no CRD along with an Application',
    owns,
    whyKept(live): string | undefined {
      const { annotations } = live;
      if (!owns(live)) return 'Argo CD does not track it';
      if (/\bPrune=false\b/.test(annotations?.['argocd.argoproj.io/sync-options'] ?? '')) return 'it has Prune=false';
      return spec.syncPolicy?.automated?.prune ? undefined : 'its Application does not prune by itself';
    },
    keepAnnotation: 'argocd.argoproj.io/sync-options: Prune=false',
    async prepare(): Promise<Render> {
      if (sources.length === 0) throw new Error('it names no source');
      const renders: Render[] = [];
      const errors: unknown[] = [];
      // A source with only a `ref` holds values files for another.
      for (const source of sources.filter(({ ref, path, chart }) => !ref || path || chart)) {
        try {
          renders.push(await sourceRenderer(application, source));
        } catch (error) {
          // All the rest is still read, or a change to it would count as none.
          errors.push(error);
          await watchHelmFiles(application, source);
        }
      }
      if (errors.length > 0) throw errors[0];
      return async (capabilities) => (await Promise.all(renders.map((render) => render(capabilities)))).flat();
    },
  };
}

async function watchHelmFiles(application: Application, { helm = {}, path = '.' }: ApplicationSource): Promise<void> {
  const chart = { path: join(application.reading.repository.checkout, path), dependencies: [] };
  for (const file of [...(helm.valueFiles ?? []), ...(helm.fileParameters ?? []).flatMap((one) => one.path ?? [])]) {
    await helmFile(application, chart, file).catch(() => {});
  }
}

async function sourceRenderer(application: Application, written: ApplicationSource): Promise<Render> {
  const { reading } = application;
  const remote = remoteChartOf(written);
  if (remote) return helmRenderer(application, written, remote);
  const folder = await pathIn(reading, written, written.path ?? '.');
  const source = await withOverrides(application, written, folder);
  if (source.plugin) {
    await reading.addTree(folder);
    throw new Error('it is rendered by a plugin');
  }
  if (source.helm || (!source.kustomize && !source.directory && existsSync(join(folder, 'Chart.yaml')))) {
    return helmRenderer(application, source, await localChart(reading, folder));
  }
  if (source.kustomize || (!source.directory && findKustomization(folder))) {
    const components = source.kustomize?.components?.map((component) => reading.existingPath(component, folder));
    return pathRenderer(reading, { folders: [folder], inputs: [] }, { patches: source.kustomize?.patches, components });
  }
  return pathRenderer(reading, { folders: [], inputs: await directoryInputs(reading, folder, source) });
}

/** Argo CD merges these files of a source's folder into the source. */
async function withOverrides(
  { reading, name, fullName }: Application,
  source: ApplicationSource,
  folder: string,
): Promise<ApplicationSource> {
  let merged = source;
  for (const suffix of ['', `-${name}`, `-${fullName}`]) {
    const file = reading.path(`.argocd-source${suffix}.yaml`, folder);
    if (!isFile(file)) continue;
    const overrides = parseValue(await reading.text(file), file) ?? {};
    merged = shaped<ApplicationSource>(mergePatch(merged, overrides as Json), SOURCE, file);
  }
  return merged;
}

/** A JSON merge patch, in which null removes a field. */
function mergePatch(value: unknown, patch: Json): Json {
  if (!isObject(patch)) return patch;
  const fields = new Map(Object.entries(isObject(value) ? value : {}));
  for (const [key, field] of Object.entries(patch)) {
    if (field === null) fields.delete(key);
    else fields.set(key, mergePatch(fields.get(key), field));
  }
  return Object.fromEntries(fields);
}

/** A chart's registry is written without a scheme. With `oci://`, the URL is the chart's own. */
function remoteChartOf({
  repoURL: url = '',
  chart: name,
  targetRevision: version,
}: ApplicationSource): RemoteChart | undefined {
  if (!url.startsWith('oci://'))
    return name ? { url: url.includes('://') ? url : `oci://${url}`, name, version } : undefined;
  if (version?.startsWith('sha256:')) return { url: `${url}@${version}` };
  return { url, name: name && !url.endsWith(`/${name}`) ? name : undefined, version };
}

async function pathIn(
  reading: Reading,
  { repoURL = '', targetRevision }: ApplicationSource,
  path: string,
): Promise<string> {
  await requireCheckout(reading, { url: repoURL, revision: targetRevision }, path);
  return reading.existingPath(path);
}

async function helmRenderer(
  application: Application,
  { helm = {} }: ApplicationSource,
  chart: ChartSource,
): Promise<Render> {
  const values: ValuesFile[] = [];
  for (const file of helm.valueFiles ?? [])
    values.push(await helmFile(application, chart, file, helm.ignoreMissingValueFiles));
  values.push(helm.valuesObject ? stringifyExact(helm.valuesObject) : (helm.values ?? ''));
  const literals: string[] = [];
  for (const { name, path = '' } of helm.fileParameters ?? []) {
    const content = await helmFile(application, chart, path);
    if (typeof content !== 'string') throw new Error(`the file parameter ${name} is not in the repository`);
    literals.push(`${name}=${content}`);
  }
  const render = chartRenderer({
    chart,
    name: helm.releaseName ?? application.name,
    namespace: helm.namespace ?? application.namespace,
    values,
    flags: { ...flagsOf(helm), 'set-literal': literals },
  });
  return async (capabilities) =>
    (await render(capabilities)).filter(({ chartFolder }) => !helm.skipCrds || chartFolder !== 'crds');
}

function flagsOf({ parameters = [], kubeVersion, apiVersions }: HelmSource): HelmFlags {
  // A comma is text, except in a list such as `{a,b}`.
  const pairs = (asString: boolean): string[] =>
    parameters
      .filter(({ forceString = false }) => forceString === asString)
      .map(({ name, value = '' }) => `${name}=${/^\{.*\}$/s.test(value) ? value : value.replace(/(?<!\\),/g, '\\,')}`);
  return {
    set: pairs(false),
    'set-string': pairs(true),
    ...(kubeVersion && { 'kube-version': kubeVersion }),
    ...(apiVersions && { 'api-versions': apiVersions }),
  };
}

/** `$name/path` is in the source whose `ref` is that name. Any other path is from the chart's folder. */
async function helmFile(
  { reading, sources }: Application,
  chart: ChartSource,
  named: string,
  optional?: boolean,
): Promise<ValuesFile> {
  if (named.includes('://')) throw new Error(`the values file ${named} is outside the repository`);
  const [, ref, inSource = named] = /^\$([^/]+)(\/.*)$/.exec(named) ?? [];
  if (ref !== undefined) {
    const source = sources.find((one) => one.ref === ref);
    if (!source) throw new Error(`no source has the ref ${ref}`);
    await requireCheckout(reading, { url: source.repoURL ?? '', revision: source.targetRevision }, inSource);
  } else if (!('path' in chart)) return { inChart: named, optional };
  const from = 'path' in chart ? chart.path : undefined;
  return optional && !isFile(reading.path(inSource, from)) ? '' : reading.text(reading.existingPath(inSource, from));
}

async function directoryInputs(
  reading: Reading,
  folder: string,
  { directory = {} }: ApplicationSource,
): Promise<Input[]> {
  const { recurse, include = '*', exclude = '' } = directory;
  const { files, passedOver } = await listFiles([folder]);
  const jsonnet = passedOver.map(({ path }) => path).filter((path) => path.endsWith('.jsonnet'));
  const inputs: Input[] = [];
  for (const file of [...files, ...jsonnet]) {
    const path = relative(folder, file);
    if ((!recurse && dirname(path) !== '.') || !matches(expand(include), path) || matches(expand(exclude), path))
      continue;
    const content = await reading.text(file);
    if (jsonnet.includes(file)) reading.gaps.push(`${file} is Jsonnet, which is not rendered`);
    else if (!content.includes('+argocd:skip-file-rendering')) inputs.push({ source: file, file, text: content });
  }
  return inputs;
}

/** The patterns that one with alternatives, as in `{a,b}/*`, stands for. */
function expand(pattern: string): string[] {
  if (/[?[]|(\{.*){5}/.test(pattern)) throw new Error(`the pattern ${pattern} is not understood: use * and {a,b}`);
  const [, before, alternatives, after] = /^(.*?)\{([^{}]*)\}(.*)$/s.exec(pattern) ?? [];
  return alternatives?.split(',').flatMap((one) => expand(`${before}${one}${after}`)) ?? [pattern];
}
