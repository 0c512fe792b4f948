import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parse } from 'yaml';
import { POLICY_SCHEMA } from '../../src/verdict/policy/schema.ts';
import { rulesPage } from '../rules-page.ts';
import { CHART, INSTALL_YAML, renderInstall } from './render.ts';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));
const RULES_PAGE = join(ROOT, 'docs/denied.md');
const VALUES_SCHEMA = join(CHART, 'values.schema.json');

/** Each generated file and what it should hold. The schema is first, because rendering the chart reads it. */
export const GENERATED: Record<string, () => Promise<string>> = {
  [VALUES_SCHEMA]: valuesSchema,
  [RULES_PAGE]: async () => rulesPage(await readFile(RULES_PAGE, 'utf8')),
  [INSTALL_YAML]: async () =>
    `# Generated from chart/ by \`npm run manifests\`. Do not edit.\n${await renderInstall()}`,
};

async function valuesSchema(): Promise<string> {
  const schema = parse(await readFile(join(ROOT, 'manifests/values.schema.yaml'), 'utf8'));
  schema.properties.policy = nested(POLICY_SCHEMA, '#/properties/policy/');
  return `${JSON.stringify(schema, null, 2)}\n`;
}

/** A schema as part of another one, where its own references start at `pointer`. */
function nested({ $schema, ...schema }: { $schema: string }, pointer: string): object {
  return JSON.parse(JSON.stringify(schema), (key, value) => (key === '$ref' ? value.replace('#/', pointer) : value));
}
