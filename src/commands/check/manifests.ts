import { isDeepStrictEqual } from 'node:util';
import { isCrd } from '../../kube/documents/crd.ts';
import { type Document, InputError } from '../../kube/documents/document.ts';
import { type Manifest, toManifest } from '../../kube/documents/manifest.ts';
import { parseDocuments } from '../../kube/documents/parse.ts';
import type { Input } from './read-input.ts';

/** The CRDs among the inputs, each once. Having none is an error, so that a wrong path cannot pass a check. */
export async function readManifests(
  inputs: AsyncIterable<Input> | Input[],
  names: string[],
  fromChart = false,
): Promise<Manifest[]> {
  const manifests = new Map<string, Manifest>();
  for await (const { source, text } of inputs) {
    for (const document of parseDocuments(text, source, { exact: true }).filter(isCrd)) {
      const manifest = toManifest(document, fromChart && isTemplated(text, document));
      const { name } = manifest.crd.metadata;
      const earlier = manifests.get(name);
      if (!earlier) manifests.set(name, manifest);
      else if (!isDeepStrictEqual(earlier.crd.spec, manifest.crd.spec)) {
        throw new InputError(document, `${name} is also at ${earlier.source}, with another spec`);
      }
    }
  }
  if (manifests.size === 0) throw new Error(`there is no CustomResourceDefinition in ${names.join(', ')}`);
  return [...manifests.values()];
}

/** Helm prints the path of each file above its documents. */
function isTemplated(rendered: string, { line }: Document): boolean {
  const source = rendered.split('\n', line).findLast((text) => text.startsWith('# Source: '));
  return !/^[^/]+(\/charts\/[^/]+)*\/crds\//.test(source ?? '');
}
