import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { Input } from './read-input.ts';
import { runTool } from './run-tool.ts';

export const KUSTOMIZATION_FILES = ['kustomization.yaml', 'kustomization.yml', 'Kustomization'];

export function findKustomization(folder: string): string | undefined {
  return KUSTOMIZATION_FILES.map((name) => join(folder, name)).find((file) => existsSync(file));
}

/** With kubectl if there is one, so that the result is what `kubectl apply -k` would send. */
export async function renderKustomization(folder: string): Promise<Input> {
  const text =
    (await runTool('kubectl', ['kustomize', '--', folder])) ?? (await runTool('kustomize', ['build', '--', folder]));
  if (text === undefined) throw new Error('-k needs kubectl or kustomize on the PATH');
  return { source: `kustomization ${folder}`, text, file: findKustomization(folder), rendered: true };
}
