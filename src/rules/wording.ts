import { command } from '../kube/command.ts';
import { newerVersions, servedVersions, storageVersion } from '../kube/crd.ts';
import { clip } from '../kube/text.ts';
import type { Crd } from '../kube/types.ts';
import type { Advice, Facts } from './rule.ts';

// Phrases and advice that several rules share.

export function writtenBy(writers: string[] | undefined): string {
  return writers?.length ? ` (written by ${writers.map((writer) => clip(writer, 60)).join(', ')})` : '';
}

/** Such as "spec.size at v1 fails maximum". */
export function flaw({ field, reason }: Facts): string {
  return reason ? `${field} ${clip(reason, 200)}` : field;
}

export function erased({ crd, would, field, objects, reason }: Facts): string {
  return `updating ${crd} ${would} erase ${field} from ${objects}${reason ? ` ${reason}` : ''}`;
}

export function keepCopy({ crd }: Facts): Advice {
  return { text: 'To keep a copy', command: command('crd-keeper', 'backup', crd, '--to', './backup') };
}

/** It moves them to the version that the change stores. */
export function migrateFirst({ change, before, crd }: Facts): Advice {
  const to = storageVersion(change.type === 'update' ? change.after : before);
  const isReady = to === storageVersion(before) || servedVersions(before).includes(to);
  const text = isReady ? 'To move the objects off that version first' : `Once ${to} is served, move the objects to it`;
  return { text, command: command('crd-keeper', 'migrate', crd, ...migrateFlags(before, to)) };
}

/** What `migrate` has to be told to leave nothing at any version but `to`. */
export function migrateFlags(crd: Crd, to: string): string[] {
  return to === storageVersion(crd) && newerVersions(crd).length === 0 ? [] : ['--to', to];
}

/** `verb` is what to do to them, such as "fix". */
export function editFirst({ crd, samples: [sample] }: Facts, verb: string): Advice {
  const [name, namespace] = sample?.split('/').reverse() ?? [];
  if (!name) return { text: `First ${verb} the objects.` };
  const edit = command('kubectl', 'edit', `${crd}/${name}`, ...(namespace ? ['-n', namespace] : []));
  return { text: `To ${verb} the objects first`, command: edit };
}
