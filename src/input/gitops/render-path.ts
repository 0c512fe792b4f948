import { realpath, writeFile } from 'node:fs/promises';
import { join, relative } from 'node:path';
import { all, list, struct, text } from '../../kube/documents/crd-shape.ts';
import { stringifyExact } from '../../kube/documents/exact-json.ts';
import { contentsOf } from '../contents.ts';
import { findKustomization, kustomize, kustomizeSources } from '../kustomize.ts';
import type { Input } from '../read-input.ts';
import { inScratchFolder } from '../run-tool.ts';
import type { Render } from './installer.ts';
import type { Reading } from './reading.ts';

/** A patch's `path` is left out, so that it cannot name a file. */
export const PATCHES = list(
  struct({
    patch: text,
    target: struct(all(text, 'group version kind name namespace labelSelector annotationSelector')),
  }),
);

/** What a controller adds to a kustomization. */
export interface Overlay {
  namespace?: string;
  patches?: object[];
  /** Paths in the checkout. */
  components?: string[];
}

export interface Resources {
  /** Folders with a kustomization. */
  folders: string[];
  inputs: Input[];
}

/** Plain files need no tool, and so keep their lines. */
export async function pathRenderer(reading: Reading, resources: Resources, overlay: Overlay = {}): Promise<Render> {
  const { folders, inputs } = resources;
  if (folders.length === 0 && !Object.values(overlay).some((value) => value?.length)) return async () => inputs;
  const { checkout } = reading.repository;
  const sources = await kustomizeSources([...folders, ...(overlay.components ?? [])], checkout);
  for (const file of sources.files) await reading.addFile(file);
  if (sources.refusal) throw new Error(sources.refusal);
  const madeFrom = [...reading.files];
  const file = folders.map(findKustomization)[0] ?? inputs[0]?.file;
  // A controller lets a kustomization use files above its folder. That is safe only if all of them are known.
  const flags = sources.hasPlugins ? [] : ['--load-restrictor=LoadRestrictionsNone'];
  return async () => {
    const rendered = await build(resources, overlay, flags);
    return [{ source: `kustomization ${folders[0] ?? file}`, text: rendered, file, madeFrom, rendered: true }];
  };
}

/** Runs kustomize on a kustomization of its own, which holds the resources and the overlay. */
export function build({ folders, inputs }: Resources, overlay: Overlay, flags: string[] = []): Promise<string> {
  return inScratchFolder(async (scratch) => {
    const here = await realpath(scratch);
    const fromHere = (paths: string[] = []): Promise<string[]> =>
      Promise.all(paths.map(async (path) => relative(here, await realpath(path))));
    const { crds, others } = contentsOf(inputs);
    const objects = [...crds, ...others].map(({ document }) => stringifyExact(document.object));
    await writeFile(join(here, 'objects.yaml'), objects.map((object) => `---\n${object}\n`).join(''));
    const resources = ['objects.yaml', ...(await fromHere(folders))];
    const components = await fromHere(overlay.components);
    await writeFile(join(here, 'kustomization.yaml'), JSON.stringify({ ...overlay, resources, components }));
    return kustomize(here, flags);
  });
}
