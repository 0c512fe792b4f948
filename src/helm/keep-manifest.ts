import { isDeepStrictEqual } from 'node:util';
import { isMap, isNode, isScalar, type Node, parseAllDocuments, type YAMLMap } from 'yaml';
import type { Document } from '../kube/documents/document.ts';
import { HELM_RESOURCE_POLICY } from '../kube/ownership.ts';
import type { ObjectMeta } from '../kube/types.ts';
import { crdsIn, manifestParts, metadataOf } from './contents.ts';
import type { Release } from './release.ts';

const KEEP = { [HELM_RESOURCE_POLICY]: 'keep' };

/** As an uninstall reads it. */
export function isKept({ annotations }: ObjectMeta): boolean {
  return String(annotations?.[HELM_RESOURCE_POLICY]).trim().toLowerCase() === 'keep';
}

/** The release's manifest with `keep` on every CRD, and every other character as it was. */
export function keptManifest(release: Release): string {
  return manifestParts(release)
    .map((part) => {
      const crd = crdsIn(part).find((document) => !isKept(metadataOf(document)));
      return crd ? withKeep(part, crd) : part;
    })
    .join('');
}

function withKeep(text: string, crd: Document): string {
  const metadata = metadataOf(crd);
  const annotations = { ...metadata.annotations, ...KEEP };
  const root = parseAllDocuments(text, { uniqueKeys: false })[0]?.contents;
  const node = isMap(root) && valueAt(root, 'metadata');
  const edited = isMap(node) ? editMetadata(text, node, annotations) : text;
  // Anchors, merge keys and Lists can make an edit mean more or less than it says.
  const expected = [{ ...crd.object, metadata: { ...metadata, annotations } }];
  if (
    isDeepStrictEqual(
      crdsIn(edited).map(({ object }) => object),
      expected,
    )
  )
    return edited;
  throw new Error(
    `${metadata.name} is written in a form that cannot be edited safely, such as a List or a YAML anchor`,
  );
}

function editMetadata(text: string, metadata: YAMLMap, annotations: object): string {
  const node = valueAt(metadata, 'annotations');
  if (!isNode(node)) return insertPair(text, metadata, `"annotations": ${JSON.stringify(KEEP)}`);
  if (!isMap(node)) return replace(text, node, JSON.stringify(annotations));
  const policy = valueAt(node, HELM_RESOURCE_POLICY);
  return isNode(policy) ? replace(text, policy, '"keep"') : insertPair(text, node, `"${HELM_RESOURCE_POLICY}": "keep"`);
}

/** Of a key that is written twice, Helm and kubectl take the last. */
function valueAt(map: YAMLMap, name: string): unknown {
  return map.items.findLast(({ key }) => isScalar(key) && key.value === name)?.value;
}

function insertPair(text: string, map: YAMLMap, pair: string): string {
  const start = map.range?.[0] ?? 0;
  if (map.flow) return `${text.slice(0, start + 1)}${pair}${map.items.length > 0 ? ', ' : ''}${text.slice(start + 1)}`;
  const indent = ' '.repeat(start - text.lastIndexOf('\n', start) - 1);
  return `${text.slice(0, start)}${pair}\n${indent}${text.slice(start)}`;
}

function replace(text: string, { range }: Node, value: string): string {
  const [start = 0, end = 0] = range ?? [];
  // An empty value has no spaces around it to rely on.
  return `${text.slice(0, start)}${start === end ? ` ${value} ` : value}${text.slice(end)}`;
}
