import { conform } from '../../kube/documents/conform.ts';
import type { Shape } from '../../kube/documents/crd-shape.ts';
import type { ReleaseName } from '../../kube/ownership.ts';
import type { ObjectMeta } from '../../kube/types.ts';
import type { RemovalKind } from '../effects.ts';
import type { Input } from '../read-input.ts';
import type { Reading } from './reading.ts';

/** What a chart is told about the cluster. */
export interface Capabilities {
  kubeVersion?: string;
  apiVersions: string[];
}

/** The cluster is asked only if a chart is rendered. */
export type AskCapabilities = () => Promise<Capabilities>;
export type Render = (capabilities: AskCapabilities) => Promise<Input[]>;

/** What a controller makes of one object, such as a HelmRelease. */
export interface Installer {
  /** Reads what it needs from the repository, and runs no tool yet. Throws if it cannot be rendered. */
  prepare(reading: Reading): Promise<Render>;
  /** Set if Helm keeps a release of it, and so deletes by that release's manifest. */
  helm?: HelmBehaviour;
  /** Whether a live CRD is marked as its own. Absent if it may also delete installers, which no CRD's marks show. */
  owns?(live: ObjectMeta): boolean;
  /** Why nothing is deleted when the object itself is removed. */
  whyNotUninstalled?: string;
  /** Why something that it has applied stays in the cluster, when it is dropped or when the object itself is removed. */
  whyKept(metadata: ObjectMeta, removal: RemovalKind): string | undefined;
  /** The annotation that makes it so. */
  keepAnnotation: string;
  /** The variables that it replaces in the objects that it applies. `reading` is of the installer that needs them. */
  variables?(reading: Reading): Map<string, string>;
}

export interface HelmBehaviour {
  release: ReleaseName;
  /** The release's name and namespace, and where it is stored. */
  target: string;
  /** It can be upgraded to a chart of another name. */
  mayChangeChart: boolean;
  /** What is done with the chart's `crds/`: `Skip`, `Create` or `CreateReplace`. */
  crds: { install: string; upgrade: string };
}

/** Keeps only the fields that bear on the CRDs, so that a change to any other is no reason to render. */
export function shaped<T>(value: unknown, shape: Shape, path: string): T {
  const mistyped = (field: string, expected: string): never => {
    throw new Error(`${field} must be ${expected}`);
  };
  return conform(value ?? {}, shape, path, { unknown: () => {}, mistyped }) as T;
}
