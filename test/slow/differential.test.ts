import { writeFileSync } from 'node:fs';
import pMap from 'p-map';
import { expect, test } from 'vitest';
import { createCrd, createObject, useControlPlane } from '../support/cluster.ts';
import { object, objectOf, version, widgets, withVersions } from '../support/crds.ts';
import { isUndecided } from '../support/differential/compare.ts';
import { FORMAT_SAMPLES } from '../support/differential/formats.ts';
import { runHistory } from '../support/differential/history.ts';
import { complaints } from '../support/differential/observe.ts';
import { judge, STRING } from '../support/judge.ts';

/** For each seed. */
const CHANGES = Number(process.env.DIFFERENTIAL_CHANGES ?? 30);
const SEEDS = (process.env.DIFFERENTIAL_SEEDS ?? '1,5,6,7').split(',').map(Number);
/** Histories in which longer runs have found a fault. */
const ONCE_WRONG = [500_063, 500_130, 700_027];
/** A file for the schemas, objects and answers of every disagreement. It is kept up to date during the run. */
const DETAILS = process.env.DIFFERENTIAL_DETAILS;
const CHANGES_PER_CRD = 10;

const plane = useControlPlane();

test(`the engine and the API server agree on ${CHANGES} random changes for each of the seeds ${SEEDS.join(', ')}`, {
  timeout: 300_000 + SEEDS.length * CHANGES * 3000,
}, async () => {
  const historiesOf = (seed) =>
    Array.from({ length: Math.ceil(CHANGES / CHANGES_PER_CRD) }, (_, i) => seed * 100_000 + i);
  const seeds = [...new Set([...ONCE_WRONG, ...SEEDS.flatMap(historiesOf)])];
  const changes = [];
  const objectsSoFar = () =>
    changes.flatMap(({ objects, ...rest }) => objects.map((object) => ({ ...rest, ...object })));
  const isWrong = ({ wrong }) => wrong.length > 0;
  const run = async (seed) => {
    changes.push(...(await runHistory(plane, seed, CHANGES_PER_CRD)));
    if (DETAILS)
      writeFileSync(DETAILS, JSON.stringify({ changes: changes.length, wrong: objectsSoFar().filter(isWrong) }));
  };
  await pMap(seeds, run, { concurrency: 8 });
  const objects = objectsSoFar();
  const count = (test) => objects.filter(({ seen }) => test(seen)).length;
  const tally = {
    changes: changes.length,
    objects: objects.length,
    pruned: count(({ lost }) => lost.length > 0),
    stuck: count(({ stuck }) => stuck),
    invalid: count(({ invalid, stuck }) => invalid && !stuck),
    undecided: objects.filter(({ findings, seen }) => isUndecided(findings, seen)).length,
    statusStuck: count(({ statusStuck, stuck }) => statusStuck && !stuck),
    applyBroken: count(({ applyBroken }) => applyBroken),
    manifestBroken: count(({ manifestBroken, applyBroken }) => manifestBroken && !applyBroken),
    statusGone: count(({ statusGone }) => statusGone),
    defaulted: objects.filter(({ findings }) => findings.some(({ rule }) => rule === 'default-changed')).length,
  };
  const wrong = objects.filter(isWrong);
  console.log(JSON.stringify({ seeds: SEEDS, ...tally, disagreements: wrong.length }));
  expect(wrong.map(({ seed, wrong }) => `history ${seed}: ${wrong.join(', ')}`)).toEqual([]);
  // A run in which nothing was harmed would agree with any engine.
  expect(Math.min(tally.pruned, tally.stuck, tally.invalid, tally.applyBroken)).toBeGreaterThan(0);
});

test('they agree on which strings fit each format', async () => {
  const samples = Object.entries(FORMAT_SAMPLES).flatMap(([format, texts]) =>
    ['', ...texts].map((text) => ({ format, text })),
  );
  const byField = (value) => Object.fromEntries(samples.map((sample, index) => [`f${index}`, value(sample)]));
  const named = (texts) =>
    texts
      .flatMap((text) => samples[/^spec\.f(\d+)/.exec(text)?.[1]] ?? [])
      .map((sample) => JSON.stringify(sample))
      .sort();
  const after = widgets([version('v1', object(byField(({ format }) => ({ ...STRING, format }))))]);
  const before = withVersions(after, [version('v1', object(byField(() => STRING)))]);
  const spec = byField(({ text }) => text);
  await createCrd(plane, after);
  const refused = await complaints(createObject(plane, after, objectOf(after, 'all', { spec })));
  // One field at a time, since a report has room for only so many findings.
  const paths = [];
  for (const [field, text] of Object.entries(spec)) {
    const findings = await judge(before, after, () => [objectOf(after, 'one', { spec: { [field]: text } })]);
    paths.push(...findings.map(({ path }) => path));
  }
  expect(paths.length).toBeGreaterThan(100);
  expect(named(paths)).toEqual(named(refused));
});
