import { isDeepStrictEqual } from 'node:util';
import { KUBERNETES_VERSION } from '../../../scripts/control-plane/binaries.ts';
import { hasCode } from '../../../src/client/errors.ts';
import { crdPath, subPath } from '../../../src/client/paths.ts';
import { storageVersion } from '../../../src/kube/crd.ts';
import { createCrd, createObject, getCrd, mergePatch, objectPath } from '../cluster.ts';
import { objectOf, version, widgets } from '../crds.ts';
import { judge } from '../judge.ts';
import { body, defaultDisagreements, disagreements, outcome } from './compare.ts';
import { chooser, rootSchema, valueFor } from './generate.ts';
import { mutate } from './mutate.ts';
import { apply, complaints, observe, setVersions, storedObject, twinOf, writeStatus } from './observe.ts';

const OBJECTS = 5;
const KUBERNETES = Number(KUBERNETES_VERSION.split('.')[1]);
const FURTHER_RULES = ['apply-broken', 'default-changed', 'feature-removed'];
/** Constraints pile up until hardly any object is accepted, so a CRD starts afresh after this many changes. */
const CHANGES_PER_SCHEMA = 5;

const schemaOf = (entry) => entry.schema.openAPIV3Schema;
const withSchema = (entry, openAPIV3Schema) => ({ ...entry, schema: { openAPIV3Schema } });

function freshVersions(c, names) {
  const schema = rootSchema(c);
  return names.map((name, i) =>
    withSchema(
      { name, served: true, storage: i === 0, subresources: c.subresources },
      i > 0 && c.chance(60) ? mutate(c, schema) : schema,
    ),
  );
}

function changedVersions(c, versions) {
  if (versions.length > 1 && c.chance(20)) return versions.map((entry) => ({ ...entry, storage: !entry.storage }));
  if (versions[0].subresources && c.chance(6)) return versions.map(({ subresources, ...entry }) => entry);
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
  c.subresources = c.chance(35) ? { status: {} } : undefined;
  const initial = widgets(names.map((name, i) => version(name, undefined, { storage: i === 0 })));
  const run = { plane, c, crd: await createCrd(plane, initial), seen: {}, made: {}, serial: 0 };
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

/** A create drops the status, so a root that looks at it could refuse every new object, whatever the old ones hold. */
function cannotBeCreated(entry) {
  const { properties, ...root } = schemaOf(entry);
  return entry.subresources !== undefined && JSON.stringify(root).includes('status');
}

/** Tries versions until the API server accepts some. */
async function update(run, propose) {
  const { plane, crd } = run;
  for (;;) {
    const versions = propose();
    if (!versions.some(cannotBeCreated) && (await setVersions(plane, crd, versions, `revision ${run.serial++}`))) break;
  }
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
    const made = await (c.chance(40) ? applyShared(run, object, at) : create(run, object, at));
    if (!made) continue;
    run.made[object.metadata.name] = made;
    missing--;
  }
  run.seen = await observe(plane, crd, run.made);
}

const succeeds = (request) =>
  request.then(
    () => true,
    (error) => (hasCode(error, 400, 409, 422, 500) ? false : Promise.reject(error)),
  );

async function create({ plane, crd }, object, { subresources }) {
  if ((await complaints(createObject(plane, crd, object))).length > 0) return undefined;
  if (!subresources || object.status === undefined) return {};
  const hasTwin = await succeeds(createObject(plane, crd, twinOf(object)));
  await succeeds(writeStatus(plane, crd, object, object.status));
  return { hasTwin };
}

/** Two managers apply, and the first once more, so that it can repeat its manifest without a conflict. */
async function applyShared({ plane, c, crd }, object, at) {
  const { status, ...first } = object;
  const second = { ...first, spec: valueFor(c, schemaOf(at).properties.spec) };
  const send = (fieldManager, manifest) => succeeds(apply(plane, crd, manifest, { fieldManager, force: true }));
  if (!(await send('first', first))) return undefined;
  const isShared = c.chance(70) && (await send('second', second));
  if (isShared) await send('first', first);
  return { manifests: { first, ...(isShared && { second }) } };
}

async function removeObjects(run, names) {
  const objects = names.flatMap((name) => {
    const { object } = run.seen[name].v1;
    return run.made[name].hasTwin ? [object, twinOf(object)] : [object];
  });
  await Promise.all(
    objects.map((object) => run.plane.api.json({ method: 'DELETE', path: objectPath(run.crd, object) })),
  );
  run.seen = Object.fromEntries(Object.entries(run.seen).filter(([name]) => !names.includes(name)));
}

async function step(run) {
  const { crd: before, seen: old } = run;
  await update(run, () => changedVersions(run.c, before.spec.versions));
  const change = { before, after: run.crd };
  run.seen = await observe(run.plane, run.crd, run.made);
  const storage = storageVersion(before);
  const objects = [];
  for (const [name, views] of Object.entries(old)) {
    const read = (at) => [views[at ?? storage].object];
    const findings = await judge(change.before, change.after, read, { kubernetes: KUBERNETES, also: FURTHER_RULES });
    const seen = outcome(change, views, run.seen[name]);
    seen.stored = await storedObject(run.plane, run.crd, name);
    const wrong = run.made[name].lacksDefaults ? defaultDisagreements(findings, seen) : disagreements(findings, seen);
    objects.push({ seen, findings, wrong, before: views, after: run.seen[name] });
  }
  // An object that no longer reads as it is stored would carry hidden data into the next change.
  const moved = storageVersion(run.crd) !== storage;
  const isAltered = (name) => !isDeepStrictEqual(old[name][storage].object, run.seen[name][storage].object);
  // One that has only gained a default stays for one more change, which may change that default.
  const staysOnce = (name, index) => objects[index].seen.lost.length === 0 && !run.made[name].lacksDefaults;
  const gone = Object.keys(old).filter(
    (name, index) => moved || run.made[name].lacksDefaults || (isAltered(name) && !staysOnce(name, index)),
  );
  for (const name of Object.keys(old)) run.made[name].lacksDefaults = isAltered(name);
  await removeObjects(run, gone);
  if (moved) await trimStoredVersions(run);
  return { change, objects };
}
