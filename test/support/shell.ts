import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { helmBinary, kubernetesBinary } from '../../scripts/control-plane/binaries.ts';
import { MAIN } from '../../scripts/control-plane/guard.ts';
import { scratch } from './cli.ts';
import { withPrograms } from './folders.ts';

/** The options for a run of a shell in a new folder, with crd-keeper, kubectl and Helm 3 on its PATH. */
export async function shellFor(plane) {
  const cwd = scratch(plane);
  const programs = { 'crd-keeper': MAIN, kubectl: await kubernetesBinary('kubectl'), helm: await helmBinary(3) };
  for (const [name, target] of Object.entries(programs)) symlinkSync(target, join(cwd, name));
  const { env } = withPrograms({ dir: cwd }, join(cwd, 'crd-keeper'));
  return { cwd, env: { ...env, KUBECONFIG: plane.kubeconfig, KUBECACHEDIR: cwd, NO_COLOR: '1' } };
}
