import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { marked } from 'marked';
import { afterAll, expect, test } from 'vitest';
import { foldFleet } from '../../src/check/fleet.ts';
import { check } from '../../src/check/run.ts';
import { githubLines } from '../../src/cli/check/formats/github.ts';
import { markdownLines } from '../../src/cli/check/formats/markdown.ts';
import { sarifLines } from '../../src/cli/check/formats/sarif.ts';
import { textOutput } from '../../src/cli/check/formats/text.ts';
import { fileOf } from '../support/cli.ts';
import { object, objectOf, version, widgets, withVersions } from '../support/crds.ts';

const place = { dir: mkdtempSync(join(tmpdir(), 'crd-keeper-')) };
afterAll(() => rmSync(place.dir, { recursive: true }));

const TEXT = { type: 'string' };
const crd = widgets([version('v1', object({ size: TEXT, colour: TEXT, weight: TEXT }))]);
const filename = [fileOf(place, withVersions(crd, [version('v1', object({ size: TEXT }))]))];
const SPECS = { a: { colour: 'red' }, b: { colour: 'red', weight: '1' }, c: { size: 'L' } };
const DOWN = { context: '::error::|d', error: 'cannot reach it' };

/** Files stand in for three clusters whose objects differ. */
async function fleet(options, ...others) {
  const checkOne = async ([context, spec]) => {
    const from = [fileOf(place, crd, objectOf(crd, `in-${context}`, { spec }))];
    return { context, result: await check({ filename, from, ...options }, () => {}) };
  };
  return foldFleet([...(await Promise.all(Object.entries(SPECS).map(checkOne))), ...others]);
}

test('equal findings are folded, and each names its clusters', async () => {
  const { crds, exitCode } = await fleet({});
  expect(exitCode).toBe(1);
  expect(crds).toMatchObject([
    {
      verdict: 'deny',
      contexts: ['a', 'b'],
      findings: [
        { path: 'spec.colour', line: expect.stringMatching(/in-a.*\(on a, and likewise on the others\)$/) },
        { path: 'spec.weight', line: expect.stringMatching(/in-b.*\(on b\)$/) },
      ],
    },
    { verdict: 'allow', contexts: ['c'] },
  ]);
});

test('one waiver lets the change through everywhere', async () => {
  const { waivers } = await fleet({ printWaiver: true });
  expect(waivers).toMatchObject([{ paths: ['spec.colour', 'spec.weight'] }]);
  waivers[0].reason = 'Nothing reads these fields';
  expect((await fleet({ policy: fileOf(place, { apiVersion: 'crd-keeper/v1', waivers }) })).exitCode).toBe(0);
});

test.for([
  ['text', (result) => textOutput(result).lines.map((line) => line.text ?? line)],
  ['markdown', markdownLines],
  ['github', githubLines],
  ['sarif', sarifLines],
])('-o %s has the table, the failure, each finding once, and commands for their clusters', async ([, format]) => {
  const result = await fleet({}, DOWN);
  const output = format(result).join('\n');
  expect(result.exitCode).toBe(2);
  expect(output).toMatch(/CLUSTER.*a\W+denied.*c\W+passed.*d\W+failed.*cannot reach it/s);
  expect(output.match(/\[fields-pruned\]/g)).toHaveLength(2);
  expect(output).toContain('for context in a b; do crd-keeper backup');
});

test("a context's name stays text", async () => {
  expect(githubLines(await fleet({}, DOWN)).join('\n')).not.toMatch(/^::error::/m);
  expect(marked.parse(markdownLines(await fleet({}, DOWN)).join('\n'))).toContain('<td><code>::error::|d</code></td>');
});
