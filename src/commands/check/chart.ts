import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { messageOf } from '../../util/errors.ts';
import type { ClusterFlags } from '../shared/flags.ts';
import { type Input, readText } from './read-input.ts';

export interface ChartFlags extends ClusterFlags {
  chart?: string;
  version?: string;
  repo?: string;
  release?: string;
  namespace?: string;
  values?: string[];
  set?: string[];
}

/** Everything that the chart and its subcharts would install, `crds/` included. */
export async function renderChart(chart: string, flags: ChartFlags, kubeVersion?: string): Promise<Input> {
  const { version, repo, namespace, values, set, release, kubeconfig, context } = flags;
  const options = {
    version,
    repo,
    namespace,
    values,
    set,
    kubeconfig,
    'kube-context': context,
    'kube-version': kubeVersion,
  };
  // `=` and `--` keep a value that starts with a dash from being read as a flag.
  const args = Object.entries(options).flatMap(([name, value]) =>
    [value ?? []].flat().map((one) => `--${name}=${one}`),
  );
  const helm = spawn('helm', ['template', '--include-crds', ...args, '--', ...(release ? [release] : []), chart], {
    stdio: ['inherit', 'pipe', 'pipe'],
  });
  const source = `chart ${chart}`;
  try {
    await once(helm, 'spawn');
  } catch (error) {
    throw new Error(`--chart needs helm on the PATH: ${messageOf(error)}`);
  }
  const [rendered, errors, [code]] = await Promise.all([
    readText(source, helm.stdout),
    text(helm.stderr),
    once(helm, 'close'),
  ]);
  if (code !== 0) throw new Error(`helm template failed: ${errors.replace(/^Error: /m, '')}`);
  return { source, text: rendered };
}
