import { existsSync, realpathSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { isAbsolute, join, relative, sep } from 'node:path';
import { parseDocuments, parseValue } from '../kube/documents/parse.ts';
import { isObject } from '../kube/json.ts';
import { messageOf } from '../util/errors.ts';
import { confine, isFile } from './checkout.ts';
import { type Input, readFileText } from './read-input.ts';
import { MissingTool, runTool } from './run-tool.ts';

export const KUSTOMIZATION_FILES = ['kustomization.yaml', 'kustomization.yml', 'Kustomization'];

/** Their settings may name files in ways that only kustomize knows. */
const PLUGINS = ['generators', 'transformers', 'validators'];
/** The fields of a kustomization that name files or folders. Lists on the way are looked into. */
const PATH_FIELDS = [
  ...['resources', 'bases', 'components', 'crds', 'configurations', 'patchesStrategicMerge'],
  ...['patches', 'patches.path', 'patchesJson6902.path', 'replacements.path', 'openapi.path'],
  ...['configMapGenerator', 'secretGenerator'].flatMap((field) =>
    ['files', 'envs', 'env'].map((key) => `${field}.${key}`),
  ),
];

export interface KustomizeSources {
  files: string[];
  hasPlugins: boolean;
  /** Why it must not be rendered, such as a path that leads out of the checkout. */
  refusal?: string;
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

/** What kustomize reads for these folders. With a `checkout`, nothing outside that is opened. */
export async function kustomizeSources(folders: string[], checkout?: string): Promise<KustomizeSources> {
  const sources: KustomizeSources = { files: [], hasPlugins: false };
  const top = checkout ?? folders[0] ?? '.';
  const filesIn = new Map<string, string[]>();
  // The walk goes on, so that a change to any other file is still seen.
  const refuse = (error: unknown): string[] => {
    sources.refusal ??= messageOf(error);
    return [];
  };

  const visit = async (path: string): Promise<string[]> => {
    if (checkout !== undefined) confine(checkout, path);
    if (isFile(path)) return [path];
    // Kustomize follows a link to a folder before it follows any `..` from there.
    const folder = join(top, relative(realpathSync.native(top), realpathSync.native(path)));
    const file = findKustomization(folder);
    const known = filesIn.get(folder);
    if (!file || known) return known ?? [];
    // A kustomization may name its own folder.
    filesIn.set(folder, []);
    const own = await visit(file);
    const kustomization = parseValue(await readFileText(file), file);
    const files = [...new Set([...own, ...(await visitFields(folder, kustomization))])];
    filesIn.set(folder, files);
    return files;
  };

  const visitFields = async (folder: string, kustomization: unknown): Promise<string[]> => {
    const files: string[] = [];
    for (const named of pathsIn(kustomization)) files.push(...(await visitNamed(folder, named).catch(refuse)));
    for (const named of PLUGINS.flatMap((field) => textsAt(kustomization, [field]))) {
      sources.hasPlugins = true;
      const found = await visitNamed(folder, named).catch(refuse);
      files.push(...found);
      const settings = [named, ...(await Promise.all(found.map(readFileText)))];
      for (const file of filesNamedIn(settings, folder)) files.push(...(await visit(file).catch(refuse)));
    }
    return files;
  };

  const visitNamed = async (folder: string, named: string): Promise<string[]> => {
    const leaves = isAbsolute(named) || join(relative(top, folder), named).split(sep)[0] === '..';
    if (checkout !== undefined && (leaves || /^(git::)?file:/i.test(named))) {
      throw new Error(`${named} is outside the repository`);
    }
    const path = isAbsolute(named) ? named : join(folder, named);
    return existsSync(path) ? visit(path) : [];
  };

  for (const folder of folders.filter((one) => existsSync(one))) {
    sources.files.push(...(await visit(folder).catch(refuse)));
  }
  return sources;
}

function pathsIn(kustomization: unknown): string[] {
  return PATH_FIELDS.flatMap((field) =>
    textsAt(kustomization, field.split('.')).map((named) => (field.endsWith('.files') ? withoutKey(named) : named)),
  );
}

/** A generator's file may be written as `key=path`. */
function withoutKey(named: string): string {
  return named.slice(named.indexOf('=') + 1);
}

/** Each plugin has fields of its own for files, so any text in its settings that names one counts. */
function filesNamedIn(settings: string[], folder: string): string[] {
  const textsIn = (value: unknown): string[] => {
    if (typeof value === 'string') return [value, withoutKey(value)];
    return Array.isArray(value) || isObject(value) ? Object.values(value).flatMap(textsIn) : [];
  };
  const texts = settings.flatMap((text) => {
    try {
      return parseDocuments(text, "a plugin's settings").flatMap(({ object }) => textsIn(object));
    } catch {
      // Kustomize reports it, if it is meant to be YAML.
      return [];
    }
  });
  return texts.map((text) => join(folder, text)).filter(isFile);
}

/** Kustomize decodes its file as Go decodes JSON, which ignores the case of a key. */
function textsAt(value: unknown, keys: string[]): string[] {
  if (Array.isArray(value)) return value.flatMap((item) => textsAt(item, keys));
  const [key, ...rest] = keys;
  if (key === undefined) return typeof value === 'string' ? [value] : [];
  const fields = isObject(value) ? Object.entries(value) : [];
  return fields.flatMap(([name, field]) => (name.toUpperCase() === key.toUpperCase() ? textsAt(field, rest) : []));
}
