import { judge } from '../../src/verdict/judge.ts';
import { memorySource } from '../../src/verdict/memory-source.ts';
import { decisionLines } from '../../src/verdict/message.ts';
import { FREE_FORM, objectOf, version, widgets } from './crds.ts';

export const NOW = Date.parse('2027-01-01T00:00:00Z');

/** widgets.example.com as a cluster holds it. The first version stores, and `-v1` is not served. */
export function live(names = ['v1'], { metadata, stored = [names[0].replace('-', '')], ...spec } = {}) {
  const versions = names.map((name, i) =>
    version(name.replace('-', ''), FREE_FORM, { storage: i === 0, served: !name.startsWith('-') }),
  );
  const status = { conditions: [{ type: 'Established', status: 'True' }], storedVersions: stored };
  return { ...widgets(versions, { group: 'example.com', metadata: { uid: 'u1', ...metadata }, ...spec }), status };
}

export const deleting = (before = live()) => ({ type: 'delete', before });
export const updating = (before, after) => ({ type: 'update', before, after });

export const widget = (name, metadata = {}) => objectOf(live(), name, { metadata });
export const writtenBy = (manager, at) => ({ managedFields: [{ manager, apiVersion: `example.com/${at}` }] });

/** A source whose every read fails. */
export const UNREADABLE = Object.fromEntries(
  ['count', 'pages', 'hasService'].map((method) => [
    method,
    () => {
      throw new Error('no answer');
    },
  ]),
);

/** `objects` is a list, or an ObjectSource. */
export function decideOn(change, objects = [widget('a')], { policy, user = {}, now = NOW } = {}) {
  const source = Array.isArray(objects) ? memorySource(objects) : objects;
  return judge(change, source, { policy: { apiVersion: 'crd-keeper/v1', ...policy }, user, now });
}

/** The verdict, and then the line of each finding. */
export async function verdictOn(...args) {
  const decision = await decideOn(...args);
  return [decision.verdict, ...decisionLines(decision).slice(0, decision.rulings.length)];
}
