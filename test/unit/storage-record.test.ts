import fc from 'fast-check';
import { expect, test } from 'vitest';
import { storageVersion } from '../../src/kube/crd.ts';
import { STORAGE_RECORD_ANNOTATION } from '../../src/kube/names.ts';
import { possiblyStoredAt, readStorageRecord, recordOfChange, settledRecord } from '../../src/kube/storage-record.ts';
import { live, NOW } from '../support/decisions.ts';

const VERSIONS = ['v1', 'v2', 'v3'];

/** Plays the API server and the mutating webhook. Objects are written before each update, and while it is checked. */
function play(updates) {
  let revision = 1;
  let crd = live(VERSIONS, { metadata: { resourceVersion: '1', generation: 1 } });
  const objects = [];
  const write = () => objects.push({ resourceVersion: String(++revision), storedAt: storageVersion(crd) });

  for (const { storage = storageVersion(crd), changesSpec, webhook } of updates) {
    write();
    const switches = storage !== storageVersion(crd);
    const after = live([storage, ...VERSIONS.filter((name) => name !== storage)], {
      stored: [...new Set([...crd.status.storedVersions, storage])],
      metadata: { ...crd.metadata, managedFields: [{ manager: `write-${revision}` }] },
    });
    if (webhook !== 'missed') {
      const known = webhook === 'throttled' ? crd.metadata.resourceVersion : String(revision);
      const record = switches ? recordOfChange({ type: 'update', before: crd, after }, known, NOW) : settledRecord(crd);
      after.metadata.annotations = { [STORAGE_RECORD_ANNOTATION]: JSON.stringify(record) };
    }
    write();
    after.metadata.resourceVersion = String(++revision);
    if (switches || changesSpec) after.metadata.generation++;
    crd = after;
  }
  write();
  return { crd, objects };
}

const histories = (webhook, maxLength) =>
  fc.array(
    fc.record({
      storage: fc.constantFrom(undefined, ...VERSIONS),
      changesSpec: fc.boolean(),
      webhook: fc.constantFrom(...webhook),
    }),
    { maxLength, size: 'max' },
  );

test('whatever the webhook misses, an object is stored at one of the versions that the record allows', () => {
  const property = fc.property(histories(['called', 'throttled', 'missed'], 60), (updates) => {
    const { crd, objects } = play(updates);
    const storedAt = possiblyStoredAt(crd);
    expect(objects.filter((object) => !storedAt(object.resourceVersion).includes(object.storedAt))).toEqual([]);
    expect(storedAt(objects.at(-1).resourceVersion)).toEqual([storageVersion(crd)]);
    expect(readStorageRecord(crd)?.spans.length ?? 0).toBeLessThanOrEqual(16);
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});

test('if it misses nothing, the record names that version exactly, even when the server is throttled', () => {
  const property = fc.property(histories(['called', 'throttled'], 14), (updates) => {
    const { crd, objects } = play(updates);
    const storedAt = possiblyStoredAt(crd);
    expect(objects.map(({ resourceVersion }) => storedAt(resourceVersion))).toEqual(
      objects.map((object) => [object.storedAt]),
    );
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});
