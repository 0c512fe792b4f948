import { existsSync, realpathSync, statSync } from 'node:fs';
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from 'node:path';

/** The repository as the change leaves it, and as it was before. */
export interface Checkouts {
  head: string;
  base?: string;
  /** The path that a file of one has in the other. */
  inBase(file: string): string | undefined;
  inHead(file: string): string | undefined;
}

/**
 * Finds both from one path in each. `clusters/prod` and `../base/clusters/prod` are in `.` and `../base`: the paths end
 * alike, up to the top of Git's work tree if there is one.
 */
export function findCheckouts(input: string, earlier?: string): Checkouts {
  const top = topOf(resolve(input));
  const asGiven = (path: string, like: string): string => (isAbsolute(like) ? path : relative('.', path) || '.');
  const alone = asGiven(top ?? (isFile(input) ? dirname(resolve(input)) : resolve(input)), input);
  if (earlier === undefined) return { head: alone, inBase: () => undefined, inHead: () => undefined };

  let [head, base] = [resolve(input), resolve(earlier)];
  while (head !== top && head !== dirname(head) && basename(head) === basename(base)) {
    [head, base] = [dirname(head), dirname(base)];
  }
  [head, base] = [asGiven(head, input), asGiven(base, earlier)];
  const moved = (from: string, to: string) => (file: string) =>
    isWithin(from, file) ? join(to, relative(from, file)) : undefined;
  // Two files with different names are two states of one file, in one checkout.
  const roots = isFile(head) || isFile(base) ? { head: alone, base: alone } : { head, base };
  return { ...roots, inBase: moved(head, base), inHead: moved(base, head) };
}

/** The top of Git's work tree, or else the working folder if the path is inside it. */
function topOf(path: string): string | undefined {
  for (let folder = path; folder !== dirname(folder); folder = dirname(folder)) {
    if (existsSync(join(folder, '.git'))) return folder;
  }
  return isWithin('.', path) ? resolve('.') : undefined;
}

export function isFile(path: string): boolean {
  return existsSync(path) && statSync(path).isFile();
}

export function isWithin(folder: string, path: string): boolean {
  const steps = relative(folder, path);
  return steps.split(sep)[0] !== '..' && !isAbsolute(steps);
}

/** Throws if the path leads out of the checkout, by `..` or through a link. */
export function confine(checkout: string, path: string): string {
  // Node's own realpath drops `link/..` without following the link, unlike whatever opens the file.
  const isInside =
    isWithin(checkout, path) &&
    (!existsSync(path) || isWithin(realpathSync.native(checkout), realpathSync.native(path)));
  if (!isInside) throw new Error(`${path} is outside the repository`);
  return path;
}
