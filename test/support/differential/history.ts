import { isDeepStrictEqual } from 'node:util';
import { crdPath, subPath } from '../../../src/cluster/paths.ts';
import { storageVersion } from '../../../src/kube/crd.ts';
import { createCrd, createObject, getCrd, mergePatch, objectPath } from '../cluster.ts';
import { objectOf, version, widgets } from '../crds.ts';
import { judge } from '../judge.ts';
import { body, disagreements, outcome } from './compare.ts';
import { chooser, rootSchema, valueFor } from './generate.ts';
import { mutate } from './mutate.ts';
import { complaints, observe, refusesApply, setVersions, storedObject } from './observe.ts';

const OBJECTS = 5;
/** Constraints pile up until hardly any object is accepted, so a CRD starts afresh after this many changes. */
const CHANGES_PER_SCHEMA = 5;

const schemaOf = (entry) => entry.schema.openAPIV3Schema;
const withSchema = (entry, openAPIV3Schema) => ({ ...entry, schema: { openAPIV3Schema } });

function freshVersions(c, names) {
  const schema = rootSchema(c);
  return names.map((name, i) =>
    withSchema({ name, served: true, storage: i === 0 }, i > 0 && c.chance(60) ? mutate(c, schema) : schema),
  );
}

function changedVersions(c, versions) {
  if (versions.length > 1 && c.chance(20)) return versions.map((entry) => ({ ...entry, storage: !entry.storage }));
  const target = c.pick(versions);
  const schema = mutate(c, schemaOf(target));
  const everywhere = c.chance(30);
  return versions.map((entry) => (entry === target || everywhere ? withSchema(entry, schema) : entry));
}

/** Puts one CRD through random changes. Objects outlive a change, so later ones meet objects that are already invalid. */
export async function runHistory(plane, seed, changes) {
  const c = chooser(seed);
  const names = c.chance(30) ? ['v1', 'v2'] : ['v1'];
  // An embedded name or apiVersion that is not a string makes a conversion fail, and with it every list.
  c.mistyped = names.length === 1 ? 1 : '1';
  const initial = widgets(names.map((name, i) => version(name, undefined, { storage: i === 0 })));
  const run = { plane, c, crd: await createCrd(plane, initial), seen: {}, serial: 0 };
  const results = [];
  while (results.length < changes) {
    if (results.length % CHANGES_PER_SCHEMA === 0 || Object.keys(run.seen).length === 0) {
      await removeObjects(run, Object.keys(run.seen));
      await update(run, () => freshVersions(c, names));
    }
    await addObjects(run);
    if (Object.keys(run.seen).length > 0) results.push({ seed, ...(await step(run)) });
  }
  await plane.api.json({ method: 'DELETE', path: crdPath(initial.metadata.name) });
  return results;
}

/** Tries versions until the API server accepts some. */
async function update(run, propose) {
  const { plane, crd } = run;
  while (!(await setVersions(plane, crd, propose(), `revision ${run.serial++}`)));
  run.crd = await getCrd(plane, crd);
  if (run.crd.status.storedVersions.length > 1 && Object.keys(run.seen).length === 0) await trimStoredVersions(run);
}

async function trimStoredVersions(run) {
  const status = { storedVersions: [storageVersion(run.crd)] };
  run.crd = await mergePatch(run.plane, subPath(crdPath(run.crd.metadata.name), 'status'), { status });
}

async function addObjects(run) {
  const { plane, c, crd } = run;
  let missing = OBJECTS - Object.keys(run.seen).length;
  if (missing === 0) return;
  for (let attempt = 0; missing > 0 && attempt < 2 * OBJECTS; attempt++) {
    const at = c.pick(crd.spec.versions);
    const object = objectOf(crd, `o${run.serial++}`, { ...body(valueFor(c, schemaOf(at))), at: at.name });
    if ((await complaints(createObject(plane, crd, object))).length === 0) missing--;
  }
  run.seen = await observe(plane, crd);
}

async function removeObjects(run, names) {
  const remove = (name) =>
    run.plane.api.json({ method: 'DELETE', path: objectPath(run.crd, run.seen[name].v1.object) });
  await Promise.all(names.map(remove));
  run.seen = Object.fromEntries(Object.entries(run.seen).filter(([name]) => !names.includes(name)));
}

async function step(run) {
  const { crd: before, seen: old } = run;
  await update(run, () => changedVersions(run.c, before.spec.versions));
  const change = { before, after: run.crd };
  run.seen = await observe(run.plane, run.crd);
  const storage = storageVersion(before);
  const objects = [];
  for (const [name, views] of Object.entries(old)) {
    const findings = await judge(change.before, change.after, (at) => [views[at ?? storage].object]);
    const seen = outcome(change, views, run.seen[name]);
    if (seen.lost.length > 0) seen.stored = await storedObject(run.plane, run.crd, name);
    // Validation lets a list pass for a string that has a format, but server-side apply does not.
    for (const { version: at = storageVersion(run.crd) } of findings.filter(({ reason }) =>
      reason?.startsWith('holds an array'),
    )) {
      seen.mistyped ||= await refusesApply(run.plane, run.crd, run.seen[name][at].object);
    }
    objects.push({ seen, findings, wrong: disagreements(findings, seen), before: views, after: run.seen[name] });
  }
  // An object that no longer reads as it is stored would carry hidden data into the next change.
  const moved = storageVersion(run.crd) !== storage;
  const isAltered = (name) => !isDeepStrictEqual(old[name][storage].object, run.seen[name][storage].object);
  await removeObjects(
    run,
    Object.keys(old).filter((name) => moved || isAltered(name)),
  );
  if (moved) await trimStoredVersions(run);
  return { change, objects };
}
