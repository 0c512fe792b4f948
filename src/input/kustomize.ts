import { existsSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import type { Input } from './read-input.ts';
import { runTool } from './run-tool.ts';

export const KUSTOMIZATION_FILES = ['kustomization.yaml', 'kustomization.yml', 'Kustomization'];

export function findKustomization(folder: string): string | undefined {
  return KUSTOMIZATION_FILES.map((name) => join(folder, name)).find((file) => existsSync(file));
}

/** With kubectl if there is one, so that the result is what `kubectl apply -k` would send. */
export async function renderKustomization(folder: string): Promise<Input> {
  const source = `kustomization ${folder}`;
  // A change may remove a whole overlay. A folder that cannot be read is left to the tool, which also takes URLs.
  const entries = await readdir(folder).catch(() => undefined);
  if (entries?.length === 0) return { source, text: '', rendered: true };
  const text =
    (await runTool('kubectl', ['kustomize', '--', folder])) ?? (await runTool('kustomize', ['build', '--', folder]));
  if (text === undefined) throw new Error('-k needs kubectl or kustomize on the PATH');
  return { source, text, file: findKustomization(folder), rendered: true };
}
