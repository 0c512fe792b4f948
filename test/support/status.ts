import { must } from '../../scripts/control-plane/process.ts';
import { cliJson } from './cli.ts';
import { createCrd } from './cluster.ts';
import { object, objectOf, version, widgets, withVersions } from './crds.ts';
import { eventually } from './verdicts.ts';

export const FLUX = 'system:serviceaccount:flux-system:kustomize-controller';
export const AS_FLUX = [`--as=${FLUX}`, '--as-group=system:masters'];

/** A live CRD with one object, and the update that would erase that object's field. */
export async function inUse(plane, options = {}) {
  const crd = widgets([version('v1', object({ colour: { type: 'string' } }))], options);
  await createCrd(plane, crd, [objectOf(crd, 'private-name', { spec: { colour: 'private-value' } })]);
  return { crd, name: crd.metadata.name, harmful: withVersions(crd, [version('v1', object({}))]) };
}

/** Applies as a Kustomization does. Flux sends a dry run first, and stops if that fails. */
export function fluxApply(plane, crd, ...flags) {
  const args = ['apply', '--server-side', '--force-conflicts', '--field-manager=kustomize-controller', '-f', '-'];
  return plane.kubectl([...args, ...AS_FLUX, ...flags], JSON.stringify(crd));
}

export async function fluxTries(plane, crd, times) {
  const results = [];
  while (results.length < times) results.push(await fluxApply(plane, crd, '--dry-run=server'));
  return results.at(-1);
}

/** Waits until the status of one CRD has these fields. The server writes its record in the background. */
export const statusWith = (plane, name, fields) =>
  eventually(
    () => cliJson(plane, ['status', name]),
    (it) => it.toMatchObject(fields),
  );

export const recordOf = (plane) =>
  must(plane.kubectl(['get', 'configmap', 'crd-keeper-decisions', '-n', 'crd-keeper', '-o=json']));
