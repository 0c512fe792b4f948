import { mkdirSync, writeFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { stringify } from 'yaml';
import { scratch } from './cli.ts';

/** Writes files by their paths below `folder`. Text is written as it is, and anything else as YAML. */
export function writeFiles(folder, files) {
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(
      join(folder, name),
      typeof content === 'string' ? content : stringify(content, { aliasDuplicateObjects: false }),
    );
  }
  return folder;
}

export const folderOf = (place, files) => writeFiles(scratch(place), files);

export const chartOf = (place, files) =>
  folderOf(place, { 'Chart.yaml': { apiVersion: 'v2', name: 'app', version: '1.0.0' }, ...files });

/** The options for a run of the command line that finds these programs on its PATH. */
export function withPrograms({ dir }, ...programs) {
  const PATH = [...programs.map((program) => dirname(program)), process.env.PATH].join(delimiter);
  return { env: { PATH, HELM_CACHE_HOME: dir, HELM_CONFIG_HOME: dir, HELM_DATA_HOME: dir } };
}
