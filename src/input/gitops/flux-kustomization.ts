import { dirname } from 'node:path';
import { all, any, flag, list, struct, text } from '../../kube/documents/crd-shape.ts';
import { parseValue } from '../../kube/documents/parse.ts';
import { isObject } from '../../kube/json.ts';
import type { ObjectMeta } from '../../kube/types.ts';
import { isWithin } from '../checkout.ts';
import { findKustomization } from '../kustomize.ts';
import { type Input, listFiles } from '../read-input.ts';
import { entriesOf, pathInSource, REFERENCE, readSourceIgnores, type SourceReference } from './flux-sources.ts';
import { type Installer, type Render, shaped } from './installer.ts';
import type { Reading } from './reading.ts';
import { PATCHES, pathRenderer, type Resources } from './render-path.ts';

interface KustomizationSpec {
  sourceRef?: SourceReference;
  path?: string;
  targetNamespace?: string;
  deletionPolicy?: string;
  prune?: boolean;
  suspend?: boolean;
  patches?: object[];
  components?: string[];
  postBuild?: { substitute?: Record<string, unknown>; substituteFrom?: SourceReference[] };
}

const SPEC = struct({
  sourceRef: REFERENCE,
  ...all(text, 'path targetNamespace deletionPolicy'),
  ...all(flag, 'prune suspend'),
  patches: PATCHES,
  components: list(text),
  postBuild: struct({ substitute: any, substituteFrom: list(REFERENCE) }),
});
const PRUNE = 'kustomize.toolkit.fluxcd.io/prune';
/** `${name}`, `${name:=default}` or `${name:-default}`. */
const VARIABLE = /(?<!\$)\$\{(\w+)(?::?[=-]([^}]*))?\}/g;

/** A Kustomization, as Flux's kustomize-controller applies it. */
export function fluxKustomization({ namespace }: ObjectMeta, written: unknown, reading: Reading): Installer {
  const spec = reading.record(shaped<KustomizationSpec>(written, SPEC, 'spec'));
  const { prune, deletionPolicy = 'MirrorPrune', postBuild } = spec;
  const whyNotPruned = prune ? undefined : 'its Kustomization does not prune';
  const whyOrphaned = { Orphan: 'its deletionPolicy is Orphan', MirrorPrune: prune ? undefined : 'it does not prune' }[
    deletionPolicy
  ];
  return {
    whyNotUninstalled: spec.suspend ? 'it is suspended' : whyOrphaned,
    whyKept({ labels, annotations }, removal): string | undefined {
      if ([labels, annotations].some((marks) => marks?.[PRUNE] === 'disabled')) return `it has ${PRUNE}: disabled`;
      return removal === 'dropped' ? whyNotPruned : undefined;
    },
    keepAnnotation: `${PRUNE}: disabled`,
    async prepare(): Promise<Render> {
      const folder = await pathInSource(reading, { namespace, ...spec.sourceRef }, spec.path ?? '.');
      const components = spec.components?.map((component) => reading.existingPath(component, folder));
      const overlay = { namespace: spec.targetNamespace, patches: spec.patches, components };
      const render = await pathRenderer(reading, await resourcesIn(reading, folder), overlay);
      await readSourceIgnores(reading);
      return render;
    },
    variables:
      postBuild &&
      ((user): Map<string, string> => {
        const referred = (postBuild.substituteFrom ?? []).flatMap(({ kind = '', name = '' }) => {
          const object = user.object(kind, name, namespace);
          return object && !object.sops ? [...entriesOf(object)] : [];
        });
        const given = Object.entries(postBuild.substitute ?? {}).map(([name, value]) => [name, String(value)] as const);
        return new Map([...referred, ...given]);
      }),
  };
}

/** For a folder without a kustomization, Flux makes one of its YAML files and of the kustomizations below it. */
async function resourcesIn(reading: Reading, folder: string): Promise<Resources> {
  if (findKustomization(folder)) return { folders: [folder], inputs: [] };
  const { files, passedOver } = await listFiles([folder]);
  const kustomized = [...new Set([...files, ...passedOver.map(({ path }) => path)].map(dirname))].filter(
    findKustomization,
  );
  const folders = kustomized.filter((one) => !kustomized.some((other) => other !== one && isWithin(other, one)));
  const inputs: Input[] = [];
  for (const file of files.filter((path) => /\.ya?ml$/.test(path) && !folders.some((one) => isWithin(one, path)))) {
    inputs.push({ source: file, file, text: await reading.text(file) });
  }
  return { folders, inputs };
}

/**
 * Flux replaces variables in YAML text, so one that is a whole value may become a number or a boolean. One that is not
 * known stays as it is: it is most often a secret, which no CRD depends on.
 */
export function substitute(value: unknown, variables: Map<string, string>): unknown {
  if (Array.isArray(value)) return value.map((item) => substitute(item, variables));
  if (isObject(value)) {
    return Object.fromEntries(Object.entries(value).map(([key, field]) => [key, substitute(field, variables)]));
  }
  if (typeof value !== 'string') return value;
  const replaced = value.replace(
    VARIABLE,
    (whole, name, fallback) => variables.get(name) || (fallback ?? variables.get(name) ?? whole),
  );
  return replaced !== value && /^([\w.+-]+|"[^"\\]*")$/.test(replaced) && replaced !== '-'
    ? parseValue(replaced, 'a variable')
    : replaced;
}
