import { describe, test } from 'vitest';
import { hasCode } from '../../src/client/errors.ts';
import { apiPath } from '../../src/client/paths.ts';
import { createCrd } from '../support/cluster.ts';
import { CORPUS, caseNames, loadCase, ownCases } from '../support/corpus.ts';
import { useGuard } from '../support/guard.ts';
import { updateCrd } from '../support/update.ts';

const CODES = { allow: 200, warn: 200, deny: 403, refused: 422 };
const NOISE = ['objects-invalid', 'not-evaluated', 'check-incomplete'];

/** Several cases are about one CRD. In groups of their own they can run side by side. */
function inOwnGroup({ before, after, objects }, prefix) {
  const group = `${prefix}.${before.spec.group}`;
  const move = (crd) => ({
    ...crd,
    metadata: { ...crd.metadata, name: `${crd.spec.names.plural}.${group}` },
    spec: { ...crd.spec, group },
  });
  return {
    before: move(before),
    after: move(after),
    objects: objects.map((object) => ({ ...object, apiVersion: `${prefix}.${object.apiVersion}` })),
  };
}

async function createNamespaces(plane, objects) {
  for (const name of new Set(objects.flatMap(({ metadata }) => metadata.namespace ?? []))) {
    await plane.api
      .json({ method: 'POST', path: apiPath`/api/v1/namespaces`, body: { metadata: { name } } })
      .catch((error) => {
        if (!hasCode(error, 409)) throw error;
      });
  }
}

describe('upgrades and rollbacks', () => {
  const plane = useGuard();
  // One verdict at a time, so that a slow machine does not push reviews past their deadline.
  let turn = Promise.resolve();
  const inTurn = (work) => {
    turn = turn.then(work, work);
    return turn;
  };

  test('the corpus of public projects is there', ({ expect, skip }) => {
    skip(!CORPUS, "CRD_KEEPER_CORPUS is not set, so only the project's own cases run");
    expect(caseNames()).not.toEqual([]);
  });

  const cases = [
    ...ownCases().map((given) => [given.name, () => given]),
    ...caseNames().map((name) => [name, () => loadCase(name)]),
  ];
  test.concurrent.for(cases.map((entry, index) => [...entry, index]))(
    '%s',
    { timeout: 300_000 },
    async ([, load, index], { expect }) => {
      const given = load();
      const { before, after, objects } = inOwnGroup(given, `case${index}`);
      await createNamespaces(plane, objects);
      await createCrd(plane, before, objects);
      const { code, rules, text } = await inTurn(() => updateCrd(plane, after));
      expect(code, text).toBe(CODES[given.expect.verdict]);
      expect(rules, text).toEqual(expect.arrayContaining(given.expect.rules));
      const unwanted = given.expect.verdict === 'allow' ? NOISE : ['check-incomplete'];
      expect(
        rules.filter((rule) => unwanted.includes(rule)),
        text,
      ).toEqual([]);
    },
  );
});
