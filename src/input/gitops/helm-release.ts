import { createHash } from 'node:crypto';
import { all, any, flag, list, struct, text } from '../../kube/documents/crd-shape.ts';
import { stringifyExact } from '../../kube/documents/exact-json.ts';
import type { ObjectMeta } from '../../kube/types.ts';
import { isFile } from '../checkout.ts';
import { HELM_KEEP, isMarkedFor, whyHelmKeeps } from '../effects.ts';
import type { Input } from '../read-input.ts';
import {
  dataOf,
  notInInput,
  pathInSource,
  REFERENCE,
  readSourceIgnores,
  remoteSource,
  type SourceReference,
} from './flux-sources.ts';
import { type Installer, type Render, shaped } from './installer.ts';
import type { Reading } from './reading.ts';
import { type ChartRelease, chartRenderer, localChart, type ValuesFile } from './render-chart.ts';
import { build, PATCHES } from './render-path.ts';

interface ChartSpec {
  chart?: string;
  version?: string;
  sourceRef?: SourceReference;
  valuesFiles?: string[];
  ignoreMissingValuesFiles?: boolean;
}

interface ValuesReference extends SourceReference {
  valuesKey?: string;
  targetPath?: string;
  optional?: boolean;
  literal?: boolean;
}

interface HelmReleaseSpec {
  chart?: { spec?: ChartSpec };
  chartRef?: SourceReference;
  releaseName?: string;
  targetNamespace?: string;
  storageNamespace?: string;
  suspend?: boolean;
  install?: { crds?: string; skipCRDs?: boolean };
  upgrade?: { crds?: string; chartNameChangeStrategy?: string };
  values?: object;
  valuesFrom?: ValuesReference[];
  commonMetadata?: { annotations?: Record<string, string> };
  postRenderers?: { kustomize?: { patches?: object[] } }[];
}

const CHART = struct({
  ...all(text, 'chart version'),
  sourceRef: REFERENCE,
  valuesFiles: list(text),
  ignoreMissingValuesFiles: flag,
});
const SPEC = struct({
  chart: struct({ spec: CHART }),
  chartRef: REFERENCE,
  ...all(text, 'releaseName targetNamespace storageNamespace'),
  suspend: flag,
  install: struct({ crds: text, skipCRDs: flag }),
  upgrade: struct(all(text, 'crds chartNameChangeStrategy')),
  values: any,
  valuesFrom: list(struct({ ...all(text, 'kind name valuesKey targetPath'), ...all(flag, 'optional literal') })),
  commonMetadata: struct({ annotations: any }),
  postRenderers: list(struct({ kustomize: struct({ patches: PATCHES }) })),
});

/** A HelmRelease, as Flux's helm-controller installs it. */
export function helmRelease({ name, namespace }: ObjectMeta, written: unknown, reading: Reading): Installer {
  const spec = reading.record(shaped<HelmReleaseSpec>(written, SPEC, 'spec'));
  const { targetNamespace, install, upgrade } = spec;
  const release = {
    name: shortened(spec.releaseName ?? (targetNamespace ? `${targetNamespace}-${name}` : name)),
    namespace: targetNamespace ?? namespace ?? 'default',
  };
  return {
    helm: {
      release,
      target: JSON.stringify([release, spec.storageNamespace ?? namespace]),
      mayChangeChart: upgrade?.chartNameChangeStrategy === 'InPlaceUpdate',
      crds: { install: install?.crds ?? (install?.skipCRDs ? 'Skip' : 'Create'), upgrade: upgrade?.crds ?? 'Create' },
    },
    owns: (live) => isMarkedFor(release, live),
    whyNotUninstalled: spec.suspend ? 'it is suspended' : undefined,
    whyKept(metadata, removal): string | undefined {
      // What an upgrade drops does not get that upgrade's annotations.
      const common = removal === 'uninstalled' ? spec.commonMetadata?.annotations : {};
      return whyHelmKeeps({ ...metadata, annotations: { ...metadata.annotations, ...common } }, removal);
    },
    keepAnnotation: HELM_KEEP,
    async prepare(): Promise<Render> {
      const given = valuesOf(reading, spec, namespace);
      const { values, ...chart } = await chartOf(reading, spec, namespace);
      await readSourceIgnores(reading);
      const render = chartRenderer({ ...release, ...chart, values: [...values, ...given.values], flags: given.flags });
      return async (capabilities) => postRender(await render(capabilities), spec);
    },
  };
}

/** Helm takes a name of up to 53 characters. */
function shortened(name: string): string {
  return name.length <= 53
    ? name
    : `${name.slice(0, 40)}-${createHash('sha256').update(name).digest('hex').slice(0, 12)}`;
}

type ChosenChart = Pick<ChartRelease, 'chart' | 'values' | 'replacesDefaults'>;

async function chartOf(reading: Reading, spec: HelmReleaseSpec, namespace?: string): Promise<ChosenChart> {
  if (spec.chart?.spec) return chartFrom(reading, spec.chart.spec, namespace);
  if (!spec.chartRef) throw new Error('it names no chart');
  const reference = { namespace, ...spec.chartRef };
  const { kind, name = '' } = reference;
  if (kind === 'OCIRepository') return { chart: remoteSource(reading, reference), values: [] };
  if (kind !== 'HelmChart') throw new Error(`a chart from ${kind} ${name} is not rendered`);
  const object = reading.object(kind, name, reference.namespace);
  if (!object) throw new Error(notInInput(reference));
  const chart = reading.record(shaped<ChartSpec>(object.spec, CHART, `the spec of ${kind} ${name}`));
  return chartFrom(reading, chart, reference.namespace);
}

async function chartFrom(reading: Reading, spec: ChartSpec, namespace?: string): Promise<ChosenChart> {
  const { chart: name = '', version, valuesFiles = [], ignoreMissingValuesFiles: optional } = spec;
  const source = { namespace, ...spec.sourceRef };
  const replacesDefaults = valuesFiles.length > 0;
  if (source.kind === 'HelmRepository') {
    const values = valuesFiles.map((inChart) => ({ inChart, optional }));
    return { chart: { ...remoteSource(reading, source), name, version }, values, replacesDefaults };
  }
  const chart = await localChart(reading, await pathInSource(reading, source, name));
  const values: ValuesFile[] = [];
  for (const file of valuesFiles) {
    if (!optional || isFile(reading.path(file))) values.push(await reading.text(reading.existingPath(file)));
  }
  return { chart, values, replacesDefaults };
}

/** Each of `valuesFrom` overrides the one before, `values` overrides them all, and a `targetPath` overrides that. */
function valuesOf(reading: Reading, spec: HelmReleaseSpec, namespace?: string): Pick<ChartRelease, 'values' | 'flags'> {
  const values: string[] = [];
  const flags = { set: [] as string[], 'set-string': [] as string[], 'set-literal': [] as string[] };
  for (const reference of spec.valuesFrom ?? []) {
    const value = reading.record(referredValue(reading, { ...reference, namespace }));
    const { targetPath, literal } = reference;
    if (value === undefined) continue;
    if (!targetPath) values.push(value);
    else if (literal) flags['set-literal'].push(`${targetPath}=${value}`);
    else if (/^(['"]).*\1$/s.test(value)) flags['set-string'].push(`${targetPath}=${value.slice(1, -1)}`);
    else flags.set.push(`${targetPath}=${value}`);
  }
  return { values: [...values, stringifyExact(spec.values ?? {})], flags };
}

function referredValue(reading: Reading, reference: ValuesReference): string | undefined {
  const { kind, name, valuesKey = 'values.yaml', optional } = reference;
  const data = dataOf(reading, reference);
  if (typeof data !== 'string' && data.has(valuesKey)) return data.get(valuesKey);
  const cause = typeof data === 'string' ? data : `${kind} ${name} has no key ${valuesKey}`;
  reading[optional ? 'notes' : 'gaps'].push(`${cause}, so the chart was rendered without those values`);
  return undefined;
}

/** Post-renderers see the templates, and not `crds/`. */
async function postRender(inputs: Input[], { postRenderers = [] }: HelmReleaseSpec): Promise<Input[]> {
  const patches = postRenderers.flatMap(({ kustomize }) => kustomize?.patches ?? []);
  const templates = inputs.filter(({ chartFolder }) => chartFolder === 'templates');
  const withCrd = templates.find((input) => input.text.includes('CustomResourceDefinition'));
  if (patches.length === 0 || !withCrd) return inputs;
  const patched = await build({ folders: [], inputs: templates }, { patches });
  return [...inputs.filter((input) => !templates.includes(input)), { ...withCrd, text: patched }];
}
