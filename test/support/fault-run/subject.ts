import { setTimeout as sleep } from 'node:timers/promises';
import { waitFor } from '../../../scripts/control-plane/process.ts';
import { APPLY_PATCH } from '../../../src/client/api.ts';
import { crdPath } from '../../../src/client/paths.ts';
import { storageVersion } from '../../../src/kube/crd.ts';
import { readStorageRecord } from '../../../src/kube/storage-record.ts';
import { cli, scratch } from '../cli.ts';
import { createCrd, getCrd, mergePatch, objectPath } from '../cluster.ts';
import { object, objectOf, version, widgets } from '../crds.ts';
import { changeCrd, storedObjects, UNSEEN } from '../storage.ts';

const VERSIONS = ['v1', 'v2', 'v3'];
const FIELDS = ['a', 'b', 'c', 'd'];
const NAMES = ['w0', 'w1', 'w2', 'w3', 'w4'];
/** Only these are written in the background, so that the others can stay behind at an old version. */
const BUSY_NAMES = NAMES.slice(0, 2);
const PATIENCE_MS = 240_000;

function versionsOf(storage, fields) {
  const spec = object(Object.fromEntries(['tick', ...fields].map((field) => [field, { type: 'integer' }])));
  return VERSIONS.map((name) => version(name, spec, { storage: name === storage }));
}

const fieldsOf = ({ spec }) =>
  FIELDS.filter((field) => field in spec.versions[0].schema.openAPIV3Schema.properties.spec.properties);

/** Tries until the API server is back. */
async function eventually(what, request) {
  const answers = [];
  await waitFor(what, async () => answers.push(await request()) > 0);
  return answers[0];
}

/** One CRD of the fault run. Each step does something to it, and throws if etcd shows that the server answered wrongly. */
export class Subject {
  constructor({ plane, choose, conversion, note }) {
    this.crd = widgets(versionsOf('v1', FIELDS), { conversion });
    Object.assign(this, { plane, choose, note: (event) => note(event, this.crd.spec.group) });
  }

  create() {
    const objects = NAMES.map((name) => objectOf(this.crd, name, { spec: {} }));
    return createCrd(this.plane, this.crd, objects);
  }

  async step() {
    const steps = [
      [20, () => this.#write()],
      [15, () => this.#removeField()],
      [10, () => this.#addFields()],
      [18, () => this.#switchStorage()],
      [8, () => this.#rewrite(this.choose.some(NAMES, 80))],
      [16, () => this.#trim()],
      [7, () => this.#label()],
      [4, () => this.#delete()],
      [2, () => this.migrate()],
    ];
    await this.choose.pick(steps.flatMap(([weight, step]) => new Array(weight).fill(step)))();
  }

  /** A controller's writes, which go on while changes are checked. They set no field that a change removes. */
  async writeWhile(goesOn) {
    for (let tick = 0; goesOn(); tick++) {
      const path = this.#pathOf(BUSY_NAMES[tick % BUSY_NAMES.length], VERSIONS[tick % VERSIONS.length]);
      await mergePatch(this.plane, path, { spec: { tick } }).catch(() => {});
      await sleep(300);
    }
  }

  async migrate() {
    const to = storageVersion(await this.#live());
    const args = ['migrate', this.crd.metadata.name, '--to', to, '--yes', '--backup', scratch(this.plane)];
    const started = Date.now();
    for (;;) {
      const { code, stdout, stderr } = await cli(this.plane, args);
      if (code === 0) break;
      this.note('migrate interrupted by a fault');
      if ((stdout + stderr).includes('[objects-unmigrated]') || Date.now() - started > PATIENCE_MS) {
        throw new Error(`migrate did not finish: ${stdout}${stderr}`);
      }
      await sleep(1000);
    }
    this.note('migrated');
    const live = await this.#live();
    const behind = (await this.#stored()).filter(({ storedAt }) => storedAt !== storageVersion(live));
    if (behind.length > 0 || live.status.storedVersions.length > 1) this.#fail('migrate left objects behind', behind);
  }

  async #write() {
    const fields = this.choose.some(fieldsOf(await this.#live()), 30);
    const [name, at] = [this.choose.pick(NAMES), this.choose.pick(VERSIONS)];
    // An apply that leaves spec empty would make it null.
    const spec = Object.fromEntries(['tick', ...fields].map((field) => [field, 1]));
    const body = objectOf(this.crd, name, { at, spec });
    const query = { fieldManager: 'user', force: true };
    const request = { method: 'PATCH', path: this.#pathOf(name, at), contentType: APPLY_PATCH, query, body };
    await eventually('a write', () => this.plane.api.text(request));
  }

  async #removeField() {
    const live = await this.#live();
    const field = this.choose.pick([...fieldsOf(live), 'none']);
    const rest = fieldsOf(live).filter((other) => other !== field);
    const holders = (objects) => objects.filter(({ spec }) => field in spec);
    await this.#change({
      what: 'a field removal',
      patch: { spec: { versions: versionsOf(storageVersion(live), rest) } },
      harmed: holders,
      repair: (objects) =>
        this.#rewrite(
          objects.map(({ name }) => name),
          { spec: { [field]: null } },
        ),
    });
  }

  async #addFields() {
    const versions = versionsOf(storageVersion(await this.#live()), FIELDS);
    await this.#change({ what: 'new fields', patch: { spec: { versions } } });
  }

  /** It also drops the fields that nothing uses, so that there is a scan between the record and the switch. */
  async #switchStorage() {
    const live = await this.#live();
    const storage = this.choose.pick(VERSIONS.filter((name) => name !== storageVersion(live)));
    const objects = await this.#stored();
    const used = fieldsOf(live).filter((field) => objects.some(({ spec }) => field in spec));
    const patch = { spec: { versions: versionsOf(storage, used) } };
    const { crd, warnings } = await this.#change({ what: 'a storage switch', patch });
    const isRecorded = readStorageRecord(crd)?.generation === crd.metadata.generation;
    if (!isRecorded && warnings === '')
      this.#fail('a storage switch was neither recorded nor warned about', crd.metadata);
  }

  async #trim() {
    const live = await this.#live();
    const storage = storageVersion(live);
    const trimmed = this.choose.some(live.status.storedVersions, 80).filter((name) => name !== storage);
    if (trimmed.length === 0) return;
    const storedVersions = live.status.storedVersions.filter((name) => !trimmed.includes(name));
    const disowned = (objects) => objects.filter(({ storedAt }) => trimmed.includes(storedAt));
    const repair = () =>
      waitFor('a rewrite', async () => {
        const names = disowned(await this.#stored()).map(({ name }) => name);
        await this.#rewrite(names);
        return names.length === 0;
      });
    const patch = { status: { storedVersions } };
    await this.#change({ what: 'a trim', patch, subresource: 'status', harmed: disowned, repair });
    // Whoever got a warning makes up for it, so that the next trim starts from a true list.
    await repair();
  }

  #label() {
    const patch = { metadata: { labels: { [`step-${this.choose.below(1e6)}`]: 'done' } } };
    return this.#change({ what: 'a label', patch, subresource: this.choose.pick([undefined, 'status']) });
  }

  async #delete() {
    const request = { method: 'DELETE', path: crdPath(this.crd.metadata.name), retries: 0 };
    await this.plane.api.text(request).catch(() => this.note('a delete: refused'));
    const left = await this.#stored();
    if ((await this.#live()).metadata.deletionTimestamp || left.length < NAMES.length) this.#fail('deleted', left);
  }

  /** Sends a change until it passes. If it is refused while it would harm objects, they are repaired first. */
  async #change({ what, patch, subresource, harmed = () => [], repair }) {
    const fieldManager = this.choose.chance(25) ? UNSEEN : 'tester';
    const started = Date.now();
    // An answer that got lost may have held a warning.
    let wasAnswerLost = false;
    for (;;) {
      const atRisk = harmed(await this.#stored());
      const { crd, warnings, error } = await changeCrd(this.plane, this.crd, patch, { subresource, fieldManager });
      if (crd) {
        const answer = { crd, warnings: wasAnswerLost ? 'unknown' : warnings };
        await this.#checkAdmitted(what, harmed, answer);
        return answer;
      }
      wasAnswerLost ||= typeof error.code !== 'number' || error.code === 504;
      if (Date.now() - started > PATIENCE_MS) this.#fail(`${what} never passed`, error.message);
      await this.#afterRefusal(what, error, { atRisk, repair });
    }
  }

  async #afterRefusal(what, error, { atRisk, repair }) {
    const isBlamed = /\[(fields-pruned|objects-unmigrated)\]/.test(error.message);
    this.note(`${what}: ${isBlamed ? 'denied' : 'held up by a fault'}`);
    if (!isBlamed) await sleep(500);
    else if (atRisk.length > 0) await repair(atRisk);
    // What the server says that it cannot prove, `migrate` has to lift.
    else if (!/\) still stored at|\[fields-pruned\]/.test(error.message)) await this.migrate();
    else this.#fail(`${what} was denied for nothing`, error.message);
  }

  async #checkAdmitted(what, harmed, { crd, warnings }) {
    const lost = harmed(await this.#stored(crd.metadata.resourceVersion));
    this.note(`${what}: ${warnings ? 'warned about' : 'silent'}${lost.length > 0 ? ', and harmful' : ''}`);
    if (lost.length > 0 && !warnings) this.#fail(`${what} lost data in silence`, { lost, metadata: crd.metadata });
  }

  async #rewrite(names, patch = {}) {
    for (const name of names) await eventually('a write', () => mergePatch(this.plane, this.#pathOf(name), patch));
  }

  #stored(revision) {
    return storedObjects(this.plane, this.crd, revision);
  }

  #live() {
    return eventually('the CRD', () => getCrd(this.plane, this.crd));
  }

  #pathOf(name, at) {
    return objectPath(this.crd, objectOf(this.crd, name, { at }));
  }

  #fail(problem, details) {
    throw new Error(`${this.crd.spec.group}: ${problem}: ${JSON.stringify(details)}`);
  }
}
