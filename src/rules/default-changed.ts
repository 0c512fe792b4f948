import type { Check, Hit, Risk } from '../impact/check.ts';
import { outermostAtomic } from '../impact/merging.ts';
import { mayLoseFields } from '../impact/stored-fields.ts';
import {
  findVersion,
  isAtVersion,
  readableVersions,
  servedVersions,
  storageVersion,
  storedVersions,
  usesConversionWebhook,
} from '../kube/crd.ts';
import { fieldsAt } from '../kube/field-sets.ts';
import { isObject, jsonEqual, own } from '../kube/json.ts';
import type { Crd, JsonObject, KubeObject, Update } from '../kube/types.ts';
import { type ChangedDefault, diffDefaults } from '../schema/defaults-diff.ts';
import { formatPath, valuesAt } from '../schema/path.ts';
import { schemaAt } from '../schema/structure.ts';
import { setVersions, TEXT, version } from './example.ts';
import type { Rule } from './rule.ts';
import { editFirst } from './wording.ts';

const id = 'default-changed';

/** The API server fills in defaults on every read, so they reach objects that nobody writes. */
export const defaultChanged: Rule<typeof id> = {
  id,
  default: 'warn',
  changesValues: true,
  summary: 'the default of an existing field is added, changed or removed, and an object may not store that field',
  checks(change): Check<typeof id>[] {
    if (change.type !== 'update') return [];
    const holding = new Set([storageVersion(change.before), ...storedVersions(change.before)]);
    const others = servedVersions(change.before).filter((name) => !holding.has(name));
    return [
      ...[...holding].filter((name) => findVersion(change.after, name)).flatMap((name) => checkAt(change, name)),
      ...others
        .filter((name) => findVersion(change.after, name)?.served)
        .flatMap((name) => checkAppliesAt(change, name)),
    ];
  },
  sentence: ({ crd, would, field, objects }) =>
    `updating ${crd} ${would} change the default of ${field}, and with it the value in ${objects}, unless one is stored`,
  advice: (facts) => [{ text: 'Set the field in each object that has to keep its value.' }, editFirst(facts, 'change')],
  example: {
    versions: [version('v1', { onDelete: TEXT })],
    object: { spec: {} },
    setUp: [setVersions(version('v1', { onDelete: { ...TEXT, default: 'Keep' } }))],
    request: setVersions(version('v1', { onDelete: { ...TEXT, default: 'Destroy' } })),
  },
};

function checkAt({ before, after }: Update, storedAt: string): Check<typeof id>[] {
  const changed = diffDefaults(schemaAt(before, storedAt), schemaAt(after, storedAt));
  if (changed.length === 0) return [];
  const version = storedAt === storageVersion(before) ? undefined : storedAt;
  const riskOf = (one: ChangedDefault): Risk<typeof id> => riskAt(version, one);
  const readable = readableVersions(before);
  // Only the conversion webhook knows where another version shows the field.
  if (usesConversionWebhook(before) && !readable.includes(storedAt)) {
    return [{ needs: 'count', risks: changed.map(riskOf) }];
  }
  const alike = versionsLike(before, storedAt);
  const inspect = (object: KubeObject): Hit<typeof id>[] =>
    changed.filter((one) => reliesOn(one, object, alike)).map(riskOf);
  const readAt = readable.includes(storedAt) ? storedAt : readable[0];
  return [{ needs: 'content', readAt, risks: changed.map(riskOf), prepare: async () => inspect }];
}

/** The defaults of a version that is not stored reach only writes. An apply fills them into an atomic value afresh. */
function checkAppliesAt({ before, after }: Update, version: string): Check<typeof id>[] {
  const schema = schemaAt(after, version);
  const changed = diffDefaults(schemaAt(before, version), schema).filter(
    (one) => one.before !== undefined && outermostAtomic(schema, one.parent),
  );
  if (changed.length === 0) return [];
  const riskOf = (one: ChangedDefault): Risk<typeof id> => riskAt(version, one);
  const inspect = (object: KubeObject): Hit<typeof id>[] => {
    const { managedFields = [] } = object.metadata;
    const isApplied = managedFields.some((entry) => entry.operation === 'Apply' && isAtVersion(entry, version));
    return changed.filter((one) => isApplied && reliesOn(one, object, [version])).map(riskOf);
  };
  return [{ needs: 'content', readAt: version, risks: changed.map(riskOf), prepare: async () => inspect }];
}

function riskAt(version: string | undefined, { parent, field }: ChangedDefault): Risk<typeof id> {
  return { rule: id, version, path: formatPath([...parent, field]) };
}

/** A manager that wrote at any other version may own a field that was dropped on its way to etcd. */
function versionsLike(crd: Crd, storedAt: string): string[] {
  return crd.spec.versions.map(({ name }) => name).filter((name) => !mayLoseFields(crd, name, storedAt));
}

/** A read does not show whether a default is stored. It is if a field manager owns the field at one of `versions`. */
function reliesOn({ parent, field, before }: ChangedDefault, object: KubeObject, versions: string[]): boolean {
  const content = object as JsonObject;
  const { managedFields = [] } = object.metadata;
  const entries = managedFields.filter((entry) => versions.some((name) => isAtVersion(entry, name)));
  return valuesAt(content, parent).some(({ location, value }) => {
    if (!isObject(value) || !jsonEqual(own(value, field), before)) return false;
    return (
      before === undefined || !entries.some(({ fieldsV1 = {} }) => fieldsAt(fieldsV1, content, [...location, field]))
    );
  });
}
