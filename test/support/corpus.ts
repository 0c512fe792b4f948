import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';
import { objectOf, widgets, withVersions } from './crds.ts';

/** The folder of real CRD upgrades. It is third-party data, so tests that need it are skipped when it is unset. */
export const CORPUS = process.env.CRD_KEEPER_CORPUS || undefined;

export const caseNames = () => (CORPUS ? readdirSync(join(CORPUS, 'cases')).sort() : []);

/** `file` is old.json, new.json, objects.json or case.json. */
export const caseFile = (name, file) => join(CORPUS, 'cases', name, file);

/** The CRD before and after, objects to create under the old one, what the API server did, and the right verdict. */
export function loadCase(name) {
  const read = (file) => JSON.parse(readFileSync(caseFile(name, file), 'utf8'));
  const { expect, observed } = read('case.json');
  return { name, before: read('old.json'), after: read('new.json'), objects: read('objects.json'), expect, observed };
}

/** The project's own cases, which are always there. Each gives the versions before and after, and some objects. */
export function ownCases() {
  return readdirSync('test/cases').map((file) => {
    const { before, after, objects, expect } = parse(readFileSync(join('test/cases', file), 'utf8'), { merge: true });
    const crd = widgets(before, { group: 'example.com' });
    const named = objects.map((body, index) => objectOf(crd, `o${index}`, body));
    return { name: file, before: crd, after: withVersions(crd, after), objects: named, expect };
  });
}
