import { existsSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { join, sep } from 'node:path';
import type { ClusterOptions } from '../client/kubeconfig.ts';
import { messageOf } from '../util/errors.ts';
import { withoutLogins } from '../util/logins.ts';
import { isFile } from './checkout.ts';
import { type Input, isFolder, readFileText } from './read-input.ts';
import { inScratchFolder, MissingTool, runTool } from './run-tool.ts';
import { type Values, valuesFiles, valuesIn, withoutValues } from './values.ts';

export interface ChartOptions extends ClusterOptions {
  chart?: string;
  version?: string;
  repo?: string;
  release?: string;
  namespace?: string;
  values?: string[];
  set?: string[];
  kubeVersion?: string;
  apiVersions?: string[];
  /** The templates are told that it is an upgrade, and their `lookup` asks the cluster. */
  asUpgrade?: boolean;
}

/** Helm's flags by their names. A list is a flag that is repeated. */
export type HelmFlags = Record<string, string | string[] | boolean | undefined>;

export interface TemplateRun {
  /** As Helm is given it. */
  chart: string;
  /** As messages call it. */
  title: string;
  /** Where the chart is among the user's files, if it is. */
  path?: string;
  release?: string;
  /** The last wins. */
  values: Values[];
  flags: HelmFlags;
}

/** What Helm puts above each file that it renders. */
const HEADER = /^---\n# Source: .*\n/;

export function isChart(path: string): boolean {
  return path.endsWith('.tgz') || existsSync(join(path, 'Chart.yaml'));
}

/** A chart that the user names. `storedValues` is the text of a values file. */
export async function renderChart(chart: string, options: ChartOptions, storedValues?: string): Promise<Input[]> {
  const { version, repo, namespace, set, release, kubeconfig } = options;
  const cluster = {
    kubeconfig,
    'kube-context': options.context,
    'kube-as-user': options.as,
    'kube-as-group': options.asGroup,
    'kube-version': options.kubeVersion,
    'api-versions': options.apiVersions,
    ...(options.asUpgrade && { 'is-upgrade': true, 'dry-run': 'server' }),
  };
  const values = storedValues ? [storedValues] : await Promise.all((options.values ?? []).map(valuesIn));
  const flags = { version, repo, namespace, set, ...cluster };
  return helmTemplate({ chart, title: withoutLogins(chart), path: chart, release, values, flags });
}

/**
 * Everything that the chart and its subcharts would install, `crds/` included. Helm writes it to a folder, because in
 * one stream only comments would say which file a document is from, and a file can hold such comments of its own.
 */
export function helmTemplate(run: TemplateRun): Promise<Input[]> {
  return inScratchFolder(async (scratch) => {
    const output = join(scratch, 'output');
    const values = await valuesFiles(run.values, scratch);
    const own = { 'include-crds': true, 'output-dir': output, values };
    const names = [...(run.release ? [run.release] : []), run.chart];
    await runTool('helm', ['template', ...helmArgs(own), ...helmArgs(run.flags), '--', ...names]).catch(
      async (error: unknown) => {
        if (error instanceof MissingTool) throw error;
        throw new Error(await withoutValues(messageOf(error), run.values, assignmentsIn(run.flags)));
      },
    );
    const inputs: Input[] = [];
    for (const path of existsSync(output) ? (await readdir(output, { recursive: true })).sort() : []) {
      const written = join(output, path);
      if (!(await isFolder(written))) inputs.push(chartInput(run, path, await readFileText(written)));
    }
    return inputs;
  });
}

/** What `--set` and its kin are given. */
function assignmentsIn(flags: HelmFlags): string[] {
  return Object.entries(flags).flatMap(([name, value]) =>
    name.startsWith('set') && Array.isArray(value) ? value : [],
  );
}

/** The `=` keeps a value that starts with a dash from being read as a flag. */
export function helmArgs(flags: HelmFlags): string[] {
  return Object.entries(flags).flatMap(([name, value]) => [value || []].flat().map((one) => `--${name}=${one}`));
}

function chartInput({ title, path: chart }: TemplateRun, written: string, text: string): Input {
  const [chartName, ...steps] = written.split(sep);
  const path = steps.join('/');
  const chartFolder = /^(charts\/[^/]+\/)*crds\//.test(path) ? 'crds' : 'templates';
  // The file itself if it is on the disk, or else what brings it along: a dependency, or the archive.
  const candidates = chart === undefined ? [] : [join(chart, path), join(chart, 'Chart.yaml'), chart];
  const file = candidates.find(isFile);
  const rendered = chartFolder !== 'crds' || file === undefined || file !== candidates[0];
  const source = `chart ${title.replace(/\/$/, '')}/${path}`;
  return { source, text: text.replace(HEADER, ''), file, rendered, chartName, chartFolder };
}
