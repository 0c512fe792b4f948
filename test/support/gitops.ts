import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { scratch } from './cli.ts';
import { writeFiles } from './folders.ts';

const named = (apiVersion, kind, name, rest) => ({
  apiVersion,
  kind,
  metadata: { name, namespace: 'default' },
  ...rest,
});

export const source = (kind, name, spec) => named('source.toolkit.fluxcd.io/v1', kind, name, { spec });
export const configMap = (name, data) => named('v1', 'ConfigMap', name, { data });
export const THIS_REPOSITORY = { kind: 'GitRepository', name: 'flux-system' };

export const helmRelease = (spec, name = 'app') => named('helm.toolkit.fluxcd.io/v2', 'HelmRelease', name, { spec });

/** The part of a HelmRelease's spec that names a chart in the HelmRepository `charts`. */
export const fromRepository = (chart, version, rest) => ({
  chart: { spec: { chart, version, sourceRef: { kind: 'HelmRepository', name: 'charts' }, ...rest } },
});

export const kustomization = (name, path, spec) =>
  named('kustomize.toolkit.fluxcd.io/v1', 'Kustomization', name, {
    spec: { sourceRef: THIS_REPOSITORY, path, prune: true, ...spec },
  });

export const application = (spec, name = 'app') =>
  named('argoproj.io/v1alpha1', 'Application', name, { spec: { destination: { namespace: 'default' }, ...spec } });

export const documents = (...objects) =>
  objects.map((object) => stringify(object, { aliasDuplicateObjects: false })).join('---\n');

/**
 * Two checkouts side by side, as the recipe in docs/ci.md makes them. `changed` has the files that the pull request
 * writes, with null for those that it removes. `args` are for a run in `cwd`.
 */
export function pullRequest(place, files, changed) {
  const folder = scratch(place);
  const common = { 'cluster/.gitkeep': '' };
  const after = Object.entries({ ...common, ...files, ...changed }).filter(([, content]) => content !== null);
  writeFiles(join(folder, 'base'), { ...common, ...files });
  const cwd = writeFiles(join(folder, 'head'), Object.fromEntries(after));
  const lineAt = ({ file, line }) => `${file}: ${readFileSync(join(cwd, file), 'utf8').split('\n')[line - 1].trim()}`;
  return { cwd, args: ['check', '-f', 'cluster', '--base', '../base/cluster'], lineAt };
}
