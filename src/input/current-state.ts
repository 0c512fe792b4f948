import { distinctBy } from '../impact/check.ts';
import { findVersion } from '../kube/crd.ts';
import { toCrd } from '../kube/documents/crd.ts';
import { type Document, InputError, locate } from '../kube/documents/document.ts';
import { isObject } from '../kube/json.ts';
import type { Crd, JsonObject, KubeObject } from '../kube/types.ts';
import { findCopies, readCrd, readObjects } from '../recovery/copy/find.ts';
import { applyDefaults } from '../schema/defaults.ts';
import { prune } from '../schema/prune.ts';
import { schemaAt } from '../schema/structure.ts';
import { contentsOf } from './contents.ts';
import { gatherEarlier, type InputOptions, unreadNotes } from './gather.ts';
import { isFolder } from './read-input.ts';

export interface FileState {
  crds: Crd[];
  objects: KubeObject[];
  notes: string[];
}

/** What `--from` names: backups, or files of CRDs and objects. */
export async function readState(paths: string[], options: InputOptions): Promise<FileState> {
  const state: FileState = { crds: [], objects: [], notes: [] };
  const files: string[] = [];
  for (const path of paths) if (!(await addBackup(state, path))) files.push(path);

  const gathered = await gatherEarlier(files, options);
  const contents = contentsOf(gathered.inputs, { exact: false });
  for (const { document } of contents.crds) state.crds.push(currentCrd(document, state.crds));
  const others = contents.others.map(({ document }) => document);
  const notes = [...unreadNotes(gathered), ...contents.notes, ...strayNotes(others, state.crds)];
  state.notes.push(...notes.map((note) => `--from: ${note}`));
  for (const document of others) state.objects.push(...state.crds.flatMap((crd) => asObjectOf(crd, document)));
  return state;
}

/** False if `path` is no backup. */
async function addBackup({ crds, objects, notes }: FileState, path: string): Promise<boolean> {
  const copies = (await isFolder(path)) ? await findCopies(path) : [];
  for (const copy of copies) {
    crds.push(await readCrd(copy, JSON.parse));
    notes.push(...copy.notes);
    for await (const page of readObjects(copy, JSON.parse)) objects.push(...page);
  }
  return copies.length > 0;
}

function currentCrd(document: Document, earlier: Crd[]): Crd {
  const crd = toCrd(document);
  if (earlier.some(({ metadata }) => metadata.name === crd.metadata.name)) {
    throw new InputError(document, `--from has ${crd.metadata.name} twice`);
  }
  const { status } = document.object;
  const stored = isObject(status) && Array.isArray(status.storedVersions) ? status.storedVersions : [];
  return stored.length > 0 ? { ...crd, status: { storedVersions: stored.map(String) } } : crd;
}

/** An object in a CRD's group that is of no CRD's kind may be misspelt. Each such kind gets one note. */
function strayNotes(documents: Document[], crds: Crd[]): string[] {
  const strays = documents.filter(({ object: { apiVersion, kind } }) => {
    const inGroup = crds.filter(({ spec }) => String(apiVersion).startsWith(`${spec.group}/`));
    return inGroup.length > 0 && inGroup.every(({ spec }) => spec.names.kind !== kind);
  });
  return distinctBy(strays, ({ object }) => String(object.kind)).map((stray) => {
    const which = stray.object.kind ? `of kind ${stray.object.kind}` : 'without a kind';
    return `${locate(stray)}: objects ${which} were not checked, because they belong to none of its CRDs`;
  });
}

/** As a cluster would hold it: pruned, with defaults, and on record as written at its own version. */
function asObjectOf(crd: Crd, document: Document): KubeObject[] {
  const { apiVersion = crd.spec.group, kind, metadata } = document.object;
  const [group, version = ''] = String(apiVersion).split('/');
  if (kind !== crd.spec.names.kind || group !== crd.spec.group) return [];
  if (!findVersion(crd, version))
    throw new InputError(document, `its apiVersion is no version of ${crd.metadata.name}`);
  if (!isObject(metadata)) throw new InputError(document, 'the object has no metadata');

  const name = String(metadata.name ?? metadata.generateName ?? 'unnamed');
  const recorded = Array.isArray(metadata.managedFields) ? metadata.managedFields.filter(isObject) : [];
  const managedFields =
    recorded.length > 0 ? recorded : [{ manager: document.source, apiVersion: `${group}/${version}` }];
  const schema = schemaAt(crd, version);
  const content = applyDefaults(prune(document.object as JsonObject, schema).object, schema);
  return [{ ...content, apiVersion: `${group}/${version}`, kind, metadata: { ...metadata, name, managedFields } }];
}
