import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { readdir, readFile, realpath } from 'node:fs/promises';
import { join, relative } from 'node:path';
import type { Fields } from '../../kube/documents/document.ts';
import { stringifyExact } from '../../kube/documents/exact-json.ts';
import { isObject } from '../../kube/json.ts';
import { confine, isFile } from '../checkout.ts';
import type { Found } from '../contents.ts';
import { readFileText } from '../read-input.ts';

/** An object of the input, with the variables in it replaced. */
export interface Referred {
  found: Found;
  object: Fields;
}

/** One state of the repository, as one installer sees it. */
export interface Repository {
  checkout: string;
  /** Whether a Git URL is this repository's. */
  isAt(url: string): boolean;
  /** Every object that a reference may mean, with the likeliest last. */
  find(kind: string, name: string, namespace?: string): Referred[];
}

const INSTALLER = /toolkit\.fluxcd\.io\/|argoproj\.io\/v1/;

/** How often a source is polled does not bear on what it gives. */
function bodyOf({ spec, data, stringData }: Fields): string {
  return stringifyExact([isObject(spec) ? { ...spec, interval: '', timeout: '' } : spec, data, stringData]);
}

/**
 * All that one installer reads from the repository goes through here. So nothing outside the checkout is opened, and
 * the digest of what was read says whether a change has touched that installer.
 */
export class Reading {
  readonly files = new Set<string>();
  readonly objects = new Set<Found>();
  /** What could not be read, although the installer can be rendered without it. */
  readonly gaps: string[] = [];
  readonly notes: string[] = [];
  /** The branches of this repository that are asked for. The checkout stands in for each. */
  readonly branches: string[] = [];
  /** What tells Flux to leave files out of its source. It is not applied. */
  readonly ignoreRules: string[] = [];
  /** What it renders may install more in turn. */
  mentionsInstallers = false;
  readonly repository: Repository;
  private readonly hash = createHash('sha256');

  constructor(repository: Repository) {
    this.repository = repository;
  }

  digest(): string {
    return this.hash.copy().digest('hex');
  }

  record<T>(value: T): T {
    this.hash.update(stringifyExact([value]));
    return value;
  }

  /** The caller records the part that it uses. */
  object(kind: string, name: string, namespace?: string): Fields | undefined {
    const matches = this.repository.find(kind, name, namespace);
    for (const { found } of matches) this.objects.add(found);
    const bodies = new Set(matches.map(({ object }) => bodyOf(object)));
    const gap = `the input has more than one ${kind} ${name} that it may mean: check each cluster's folder on its own`;
    if (bodies.size > 1 && !this.gaps.includes(gap)) {
      this.record([...bodies]);
      this.gaps.push(gap);
    }
    return matches.at(-1)?.object;
  }

  /** A path that starts with a slash is from the top of the repository. */
  path(named: string, from?: string): string {
    const { checkout } = this.repository;
    return confine(checkout, join(from === undefined || named.startsWith('/') ? checkout : from, named));
  }

  existingPath(named: string, from?: string): string {
    const path = this.path(named, from);
    if (!existsSync(path)) throw new Error(`the repository has no ${relative(this.repository.checkout, path)}`);
    return path;
  }

  async text(file: string): Promise<string> {
    await this.addFile(file);
    return readFileText(file);
  }

  async addFile(file: string): Promise<void> {
    const { checkout } = this.repository;
    if (this.files.has(file)) return;
    const bytes = await readFile(confine(checkout, file));
    this.files.add(file);
    this.record([relative(checkout, file), bytes.length]);
    this.hash.update(bytes);
    this.mentionsInstallers ||= INSTALLER.test(bytes.toString('latin1'));
  }

  /** A file, or all that is in a folder. Links are followed, as Helm follows them. */
  async addTree(path: string, above: string[] = []): Promise<void> {
    if (isFile(confine(this.repository.checkout, path))) return this.addFile(path);
    const real = await realpath(path);
    if (above.includes(real)) throw new Error(`${path} is a link to a folder that it is in`);
    for (const name of (await readdir(path)).sort()) {
      if (name !== '.git') await this.addTree(join(path, name), [...above, real]);
    }
  }
}
