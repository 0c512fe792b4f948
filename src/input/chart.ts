import { existsSync } from 'node:fs';
import { mkdtemp, readdir, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, sep } from 'node:path';
import type { ClusterOptions } from '../client/kubeconfig.ts';
import { type Input, isFolder, readFileText } from './read-input.ts';
import { runTool } from './run-tool.ts';

export interface ChartOptions extends ClusterOptions {
  chart?: string;
  version?: string;
  repo?: string;
  release?: string;
  namespace?: string;
  values?: string[];
  set?: string[];
  kubeVersion?: string;
}

/** What Helm puts above each file that it renders. */
const HEADER = /^---\n# Source: .*\n/;

export function isChart(path: string): boolean {
  return path.endsWith('.tgz') || existsSync(join(path, 'Chart.yaml'));
}

/**
 * Everything that the chart and its subcharts would install, `crds/` included. Helm writes it to a folder, because in
 * one stream only comments would say which file a document is from, and a file can hold such comments of its own.
 */
export async function renderChart(chart: string, flags: ChartOptions): Promise<Input[]> {
  const folder = await mkdtemp(join(tmpdir(), 'crd-keeper-chart-'));
  try {
    const args = ['template', '--include-crds', `--output-dir=${folder}`, ...helmArgs(chart, flags)];
    if ((await runTool('helm', args)) === undefined) throw new Error('--chart needs helm on the PATH');
    const inputs: Input[] = [];
    for (const path of (await readdir(folder, { recursive: true })).sort()) {
      const written = join(folder, path);
      // The first part of the path is the chart's name.
      const inChart = path.split(sep).slice(1).join('/');
      if (!(await isFolder(written))) inputs.push(chartInput(chart, inChart, await readFileText(written)));
    }
    return inputs;
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

function helmArgs(chart: string, flags: ChartOptions): string[] {
  const { version, repo, namespace, values, set, release, kubeconfig } = flags;
  const options = {
    version,
    repo,
    namespace,
    values,
    set,
    kubeconfig,
    'kube-context': flags.context,
    'kube-as-user': flags.as,
    'kube-as-group': flags.asGroup,
    'kube-version': flags.kubeVersion,
  };
  // `=` and `--` keep a value that starts with a dash from being read as a flag.
  const args = Object.entries(options).flatMap(([name, value]) =>
    [value ?? []].flat().map((one) => `--${name}=${one}`),
  );
  return [...args, '--', ...(release ? [release] : []), chart];
}

function chartInput(chart: string, path: string, text: string): Input {
  const chartFolder = /^(charts\/[^/]+\/)*crds\//.test(path) ? 'crds' : 'templates';
  const own = join(chart, path);
  const file = [own, join(chart, 'Chart.yaml')].find((candidate) => existsSync(candidate));
  const source = `chart ${chart.replace(/\/$/, '')}/${path}`;
  return {
    source,
    text: text.replace(HEADER, ''),
    file,
    rendered: chartFolder !== 'crds' || file !== own,
    chartFolder,
  };
}
