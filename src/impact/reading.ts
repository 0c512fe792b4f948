import type { Path } from '../schema/path.ts';
import type { LossCheck } from './losses.ts';
import type { WriteCheck } from './writes.ts';

/** What to check on the objects as they are read at one version. */
export interface VersionReading {
  readAt?: string;
  losses: LossCheck[];
  writes: WriteCheck[];
}

/** What cannot be checked on the objects, because no served version shows them as `version` has them. */
export interface Unreadable {
  version: string;
  /** Absent if the whole version is new. */
  paths?: Path[];
  /** The losses that may happen at those paths. */
  losses?: LossCheck[];
  /** Under a conversion webhook, only what was written at `version` has that version's shape. */
  converted?: boolean;
}

export interface Readings {
  readings: VersionReading[];
  unreadable: Unreadable[];
}

/** For a reading that cannot be made. */
export function unreadableAt(version: string, { losses, writes }: VersionReading): Unreadable {
  const constrained = writes.flatMap(({ constraints }) => constraints.map(({ path }) => path));
  return { version, paths: [...losses.flatMap(({ paths }) => paths), ...constrained], losses, converted: true };
}
