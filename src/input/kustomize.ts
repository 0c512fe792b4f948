import { existsSync, realpathSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { join, relative } from 'node:path';
import { parseValue } from '../kube/documents/parse.ts';
import { isObject } from '../kube/json.ts';
import { confine, isFile } from './checkout.ts';
import { type Input, readFileText } from './read-input.ts';
import { MissingTool, runTool } from './run-tool.ts';

export const KUSTOMIZATION_FILES = ['kustomization.yaml', 'kustomization.yml', 'Kustomization'];

/** Their settings may name files in ways that only kustomize knows. */
const PLUGINS = ['generators', 'transformers', 'validators'];
/** The fields of a kustomization that name files or folders. Lists on the way are looked into. */
const PATH_FIELDS = [
  ...['resources', 'bases', 'components', 'crds', 'configurations', 'patchesStrategicMerge', ...PLUGINS],
  ...['patches', 'patches.path', 'patchesJson6902.path', 'replacements.path', 'openapi.path'],
  ...['configMapGenerator', 'secretGenerator'].flatMap((field) =>
    ['files', 'envs', 'env'].map((key) => `${field}.${key}`),
  ),
];

export interface KustomizeSources {
  files: string[];
  /** What is named and is not on the disk, such as a remote base. */
  others: string[];
  hasPlugins: boolean;
}

export function findKustomization(folder: string): string | undefined {
  return KUSTOMIZATION_FILES.map((name) => join(folder, name)).find((file) => existsSync(file));
}

export async function renderKustomization(folder: string): Promise<Input> {
  const source = `kustomization ${folder}`;
  // A change may remove a whole overlay. A folder that cannot be read is left to the tool, which also takes URLs.
  const entries = await readdir(folder).catch(() => undefined);
  if (entries?.length === 0) return { source, text: '', rendered: true };
  const text = await kustomize(folder);
  const { files } = await kustomizeSources([folder]);
  return { source, text, file: findKustomization(folder), madeFrom: files, rendered: true };
}

/** With kubectl if there is one, so that the result is what `kubectl apply -k` would send. */
export async function kustomize(folder: string, flags: string[] = []): Promise<string> {
  for (const [program, action] of Object.entries({ kubectl: 'kustomize', kustomize: 'build' })) {
    try {
      return await runTool(program, [action, ...flags, '--', folder]);
    } catch (error) {
      if (!(error instanceof MissingTool)) throw error;
    }
  }
  throw new MissingTool('a kustomization needs kubectl or kustomize on the PATH');
}

/** What kustomize reads for these folders. With a `checkout`, it throws rather than open anything outside that. */
export async function kustomizeSources(folders: string[], checkout?: string): Promise<KustomizeSources> {
  const sources: KustomizeSources = { files: [], others: [], hasPlugins: false };
  const top = checkout ?? folders[0] ?? '.';
  const seen = new Set<string>();
  const visit = async (path: string): Promise<void> => {
    if (checkout !== undefined) confine(checkout, path);
    if (isFile(path)) return void sources.files.push(path);
    // Kustomize follows a link to a folder before it follows any `..` from there.
    const folder = join(top, relative(realpathSync(top), realpathSync(path)));
    const file = findKustomization(folder);
    if (!file || seen.has(folder)) return;
    seen.add(folder);
    await visit(file);
    const kustomization = parseValue(await readFileText(file), file);
    sources.hasPlugins ||= PLUGINS.some((field) => textsAt(kustomization, [field]).length > 0);
    for (const named of PATH_FIELDS.flatMap((field) => textsAt(kustomization, field.split('.')))) {
      // A generator's file may be written as `key=path`.
      const paths = [named, named.slice(named.indexOf('=') + 1)].map((one) =>
        one.startsWith('/') ? one : join(folder, one),
      );
      const existing = paths.filter((one) => existsSync(one));
      if (existing.length === 0) sources.others.push(named);
      for (const one of existing) await visit(one);
    }
  };
  for (const folder of folders.filter((one) => existsSync(one))) await visit(folder);
  return sources;
}

/** Kustomize decodes its file as Go decodes JSON, which ignores the case of a key. */
function textsAt(value: unknown, keys: string[]): string[] {
  if (Array.isArray(value)) return value.flatMap((item) => textsAt(item, keys));
  const [key, ...rest] = keys;
  if (key === undefined) return typeof value === 'string' ? [value] : [];
  const fields = isObject(value) ? Object.entries(value) : [];
  return fields.flatMap(([name, field]) => (name.toUpperCase() === key.toUpperCase() ? textsAt(field, rest) : []));
}
