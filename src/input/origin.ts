import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { firstChange } from '../kube/documents/changed-field.ts';
import { decodeText } from '../kube/documents/decode.ts';
import { type Document, locate } from '../kube/documents/document.ts';
import { parseDocuments } from '../kube/documents/parse.ts';
import { type LineAndColumn, positionsIn, type Steps } from '../kube/documents/positions.ts';
import { memoize } from '../kube/json.ts';
import type { Update } from '../kube/types.ts';
import { type Checkouts, isFile } from './checkout.ts';
import { type Found, writtenMetadata } from './contents.ts';

// A pull request shows a remark only on the lines that it changes. So a position is looked for in the files that differ
// from the base: first in the object itself, where one of them holds it, and then at the first line that differs.

export interface SourcePosition extends LineAndColumn {
  file: string;
}

/** Where a CRD is written, or what installs it. */
export interface Origin {
  /** Such as `file:line`. */
  source: string;
  /** Such as `HelmRelease flux-system/karpenter`. */
  installer?: string;
  /** The changed line that is nearest to a field, or with no steps the CRD itself. */
  positionOf(steps: Steps, update?: Update): SourcePosition | undefined;
  /** Where a pull request can show it, if that position is in the base or there is none. */
  markAt?(): SourcePosition | undefined;
}

interface ChangedFile {
  file: string;
  before: { text: string };
  after: { text: string };
}

export interface Origins {
  /** Of a CRD that the change writes. */
  written(crd: Found): Origin;
  /** Of a chart as a whole. One that is not on the disk is stood in for by a values file. */
  ofChart(chart: string, values?: string): Origin;
  /** Whether the change is in the CRD's own file, as opposed to the values or the version of what renders it. */
  isChanged(crd: Found): boolean;
  /** Of an object that only the base has. */
  removed(found: Found): Origin;
  /** The change to any of these objects or files, of which the first object is the one that uses the others. */
  changeIn(objects: Found[], files: string[]): SourcePosition | undefined;
}

const positionsOf = memoize(positionsIn);
const documentsIn = memoize(({ text }: { text: string }): Document[] => {
  try {
    return parseDocuments(text, 'a changed file');
  } catch {
    // Such as a chart's template.
    return [];
  }
});

export function originsIn(checkouts: Checkouts): Origins {
  const compared = new Map<string, ChangedFile[]>();
  const changed = (files: string[]): ChangedFile[] =>
    [...new Set(files)].flatMap((file) => {
      if (!compared.has(file)) compared.set(file, compare(file, checkouts.inBase(file)));
      return compared.get(file) ?? [];
    });
  const changeTo = (found: Found, steps: Steps): SourcePosition | undefined =>
    changed(filesOf(found))
      .map((file) => changedField(file, found.document, steps))
      .find(Boolean);

  return {
    written: (crd) => ({
      source: locate(crd.document),
      positionOf(steps, update): SourcePosition | undefined {
        if (!crd.input.rendered) return (steps.length > 0 && changeTo(crd, steps)) || fieldIn(crd, steps, update);
        return changeTo(crd, steps) ?? changedLine(changed(filesOf(crd)), crd.document) ?? fieldIn(crd, []);
      },
    }),
    ofChart(chart, values): Origin {
      const [own, standIn] = [[join(chart, 'Chart.yaml'), chart], values ? [values] : []].map((files) => {
        const file = files.find(isFile);
        return file === undefined ? undefined : (changedLine(changed([file])) ?? { file, line: 1, column: 1 });
      });
      return { source: `chart ${chart}`, positionOf: () => own, markAt: () => own ?? standIn };
    },
    isChanged: (crd) => changed(filesOf(crd)).length > 0 || (!crd.input.rendered && checkouts.base === undefined),
    removed: (found) => ({
      source: locate(found.document),
      positionOf: () => fieldIn(found, []),
      markAt(): SourcePosition | undefined {
        const files = changed(filesOf(found).flatMap((file) => checkouts.inHead(file) ?? []));
        return files.map((file) => gapOf(file, found.document)).find(Boolean) ?? changedLine(files, found.document);
      },
    }),
    changeIn(objects, files): SourcePosition | undefined {
      const [user] = objects;
      if (!user) return undefined;
      return (
        objects.map((found) => changeTo(found, ['spec'])).find(Boolean) ??
        changedLine(changed(files)) ??
        changedLine(changed(objects.flatMap(filesOf)), user.document) ??
        fieldIn(user, [])
      );
    },
  };
}

function filesOf({ input: { file, madeFrom = [] } }: Found): string[] {
  return file === undefined ? madeFrom : [file, ...madeFrom];
}

/** With no base, the CRD in the cluster shows what has changed. What a tool rendered has no lines in its file. */
function fieldIn(
  { input: { file, rendered }, document }: Found,
  steps: Steps,
  update?: Update,
): SourcePosition | undefined {
  if (file === undefined) return undefined;
  if (rendered) return { file, line: 1, column: 1 };
  const changed = update && steps.length > 0 && firstChange(update.before.spec, update.after.spec, steps.slice(1));
  return { file, ...positionsOf(document)(changed ? ['spec', ...changed] : steps) };
}

function compare(file: string, earlier?: string): ChangedFile[] {
  if (earlier === undefined) return [];
  const read = (path: string): { text: string } => ({ text: isFile(path) ? decodeText(readFileSync(path)) : '' });
  const [before, after] = [read(earlier), read(file)];
  return before.text === after.text ? [] : [{ file, before, after }];
}

function changedField(
  { file, before, after }: ChangedFile,
  object: Document,
  steps: Steps,
): SourcePosition | undefined {
  const [old, current] = [before, after].map((side) => findIn(side, object));
  if (!current) return undefined;
  const changed = old ? firstChange(old.object, current.object, steps) : steps;
  return changed && { file, ...positionsOf(current)(changed) };
}

/** What now follows the place of an object that was taken out of this file. */
function gapOf({ file, before, after }: ChangedFile, object: Document): SourcePosition | undefined {
  const gone = findIn(before, object);
  if (!gone || findIn(after, object)) return undefined;
  const earlier = documentsIn(before);
  const [next] = earlier.slice(earlier.indexOf(gone)).flatMap((document) => findIn(after, document) ?? []);
  return { file, ...(next ? positionsOf(next)([]) : { line: after.text.trimEnd().split('\n').length, column: 1 }) };
}

function findIn(side: { text: string }, object: Document): Document | undefined {
  const { name } = writtenMetadata(object);
  if (!side.text.includes(name)) return undefined;
  return documentsIn(side).find((one) => one.object.kind === object.object.kind && writtenMetadata(one).name === name);
}

/** A file that names the object comes first. */
function changedLine(files: ChangedFile[], about?: Document): SourcePosition | undefined {
  const name = about && writtenMetadata(about).name;
  const chosen = files.find(({ before, after }) => name && (before.text + after.text).includes(name)) ?? files[0];
  if (!chosen) return undefined;
  const [old = [], lines = []] = [chosen.before, chosen.after].map(({ text }) => text.trimEnd().split(/\r?\n/));
  const first = lines.findIndex((line, index) => line !== old[index]);
  return { file: chosen.file, line: first < 0 ? lines.length : first + 1, column: 1 };
}
