import { existsSync } from 'node:fs';
import { cp, mkdir, readdir, rename, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { all, list, struct, text } from '../../kube/documents/crd-shape.ts';
import { parseValue } from '../../kube/documents/parse.ts';
import { messageOf } from '../../util/errors.ts';
import { type HelmFlags, helmArgs, helmTemplate } from '../chart.ts';
import { confine, isFile } from '../checkout.ts';
import { readFileText } from '../read-input.ts';
import { inScratchFolder, runTool } from '../run-tool.ts';
import { type Render, shaped } from './installer.ts';
import type { Reading } from './reading.ts';

/** A chart in a chart repository or an OCI registry. */
export interface RemoteChart {
  url: string;
  /** Absent if the URL is the chart's own. */
  name?: string;
  version?: string;
  plainHttp?: boolean;
}

/** A chart in the checkout, with the dependencies that its `charts/` lacks. */
export interface LocalChart {
  path: string;
  dependencies: ChartSource[];
}

export type ChartSource = RemoteChart | LocalChart;

/** The text of a values file, or a file that comes with a remote chart. */
export type ValuesFile = string | { inChart: string; optional?: boolean };

export interface ChartRelease {
  chart: ChartSource;
  name: string;
  namespace: string;
  /** The last wins. */
  values: ValuesFile[];
  /** The chart's own values.yaml is not used. */
  replacesDefaults?: boolean;
  flags?: HelmFlags;
}

interface Dependency {
  name?: string;
  version?: string;
  repository?: string;
}

const DEPENDENCIES = struct({ dependencies: list(struct(all(text, 'name version repository'))) });
const LOOPBACK = /^oci:\/\/(localhost|127\.[\d.]+|\[::1\])[:/]/;

export async function localChart(reading: Reading, path: string, above: string[] = []): Promise<LocalChart> {
  if (above.includes(path)) throw new Error(`the chart in ${path} depends on itself`);
  await reading.addTree(path);
  const dependencies: ChartSource[] = [];
  for (const { name = '', version, repository = '' } of isFile(path) ? [] : await missingDependencies(path)) {
    if (!repository.startsWith('file://')) dependencies.push({ url: repository, name, version });
    else {
      const folder = reading.existingPath(repository.slice('file://'.length), path);
      dependencies.push(await localChart(reading, folder, [...above, path]));
    }
  }
  return { path, dependencies };
}

/** A range of versions is settled by the lock file, if there is one. */
async function missingDependencies(chart: string): Promise<Dependency[]> {
  const listedIn = async (...names: string[]): Promise<Dependency[]> => {
    const file = names.map((name) => join(chart, name)).find(isFile);
    const value = file && parseValue(await readFileText(file), file);
    return shaped<{ dependencies?: Dependency[] }>(value, DEPENDENCIES, file ?? '').dependencies ?? [];
  };
  const locked = await listedIn('requirements.lock', 'Chart.lock');
  const pinned = (await listedIn('requirements.yaml', 'Chart.yaml')).map((wanted) => {
    const isRange = !/^v?\d+\.\d+\.\d+\S*$/.test(wanted.version ?? '');
    return (isRange && locked.find(({ name }) => name === wanted.name)) || wanted;
  });
  // As Helm does, whatever version is there counts.
  const present = existsSync(join(chart, 'charts')) ? await readdir(join(chart, 'charts')) : [];
  const vendored = present.map((entry) => entry.replace(/-v?\d+\.\d+\.\d+.*\.tgz$/, ''));
  return pinned.filter(({ name = '', repository }) => repository && !vendored.includes(name));
}

/** The chart is put together in a folder of its own, so that Helm neither changes the checkout nor looks beyond it. */
export function chartRenderer({ chart, name, namespace, values, replacesDefaults, flags }: ChartRelease): Render {
  return (capabilities) =>
    inScratchFolder(async (scratch) => {
      const copy = join(scratch, 'chart');
      await fetchChart(chart, copy);
      const texts = await Promise.all(values.map((file) => valuesText(file, copy)));
      if (replacesDefaults && !isFile(copy)) await writeFile(join(copy, 'values.yaml'), '');
      const { kubeVersion, apiVersions } = await capabilities();
      return helmTemplate({
        chart: copy,
        ...('path' in chart ? { title: chart.path, path: chart.path } : { title: chart.name ?? chart.url }),
        release: name,
        values: texts,
        flags: {
          namespace,
          'kube-version': kubeVersion,
          'api-versions': apiVersions,
          // A values schema may refer to any file or URL, and says nothing about the CRDs.
          'skip-schema-validation': true,
          'skip-tests': true,
          ...flags,
        },
      });
    });
}

async function valuesText(file: ValuesFile, chart: string): Promise<string> {
  if (typeof file === 'string') return file;
  const path = confine(chart, join(chart, file.inChart));
  if (isFile(path)) return readFileText(path);
  if (!file.optional) throw new Error(`the chart has no ${file.inChart}`);
  return '';
}

async function fetchChart(chart: ChartSource, target: string): Promise<void> {
  if (!('path' in chart)) return pull(chart, target);
  await cp(chart.path, target, { recursive: true, dereference: true, filter: (path) => !path.endsWith('/.git') });
  for (const [index, dependency] of chart.dependencies.entries()) {
    await mkdir(join(target, 'charts'), { recursive: true });
    await fetchChart(dependency, join(target, 'charts', `dependency-${index}`));
  }
}

async function pull({ url, name, version, plainHttp }: RemoteChart, target: string): Promise<void> {
  if (!/^(https?|oci):\/\//.test(url)) throw new Error(`${url || 'an empty URL'} is no http, https or oci repository`);
  // Helm would take anything else for a path or a URL.
  if (name !== undefined && !/^\w[\w.+-]*(\/\w[\w.+-]*)*$/.test(name)) throw new Error(`${name} is no chart's name`);
  const isOci = url.startsWith('oci:');
  const reference = isOci ? [url.replace(/\/+$/, ''), ...(name ? [name] : [])].join('/') : `${name}`;
  const folder = `${target}.pulled`;
  await mkdir(folder);
  const run = (chart: string, flags: HelmFlags): Promise<string> =>
    runTool('helm', ['pull', ...helmArgs({ untar: true, version, ...flags }), '--', chart], folder);
  await run(reference, isOci ? { 'plain-http': plainHttp } : { repo: url }).catch(async (error) => {
    // As Docker does, since only the cluster may know that a registry on this machine has no TLS.
    if (LOOPBACK.test(url) && messageOf(error).includes('HTTP response to HTTPS client'))
      return run(reference, { 'plain-http': true });
    // Helm uses a repository's credentials only if it is asked for by its name.
    const known = !isOci && /\b40[134]\b/.test(messageOf(error)) ? await repositoryName(url) : undefined;
    if (known === undefined) throw error;
    return run(`${known}/${name}`, {});
  });
  const unpacked = (await readdir(folder)).find((entry) => isFile(join(folder, entry, 'Chart.yaml')));
  if (!unpacked) throw new Error(`${reference} is no chart`);
  await rename(join(folder, unpacked), target);
  await rm(folder, { recursive: true });
}

/** The name under which `helm repo add` has stored this URL, if it has. */
async function repositoryName(url: string): Promise<string | undefined> {
  const listed = await runTool('helm', ['repo', 'list', '--output=json']).catch(() => '[]');
  const repositories: { name: string; url: string }[] = JSON.parse(listed);
  return repositories.find((one) => one.url.replace(/\/+$/, '') === url.replace(/\/+$/, ''))?.name;
}
