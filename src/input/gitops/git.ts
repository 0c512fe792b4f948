import { existsSync } from 'node:fs';
import { relative } from 'node:path';
import { withoutLogins } from '../../util/logins.ts';
import { runTool } from '../run-tool.ts';
import type { Reading } from './reading.ts';

/** A commit, a tag that is a version, or a range of versions. Anything else is taken for a branch. */
const PINNED = /^[0-9a-f]{7,40}$|^refs\/tags\/|(^|[/-])v\d+\.\d+\.\d+|^v?\d+\.[\dx*]|^[<>=^~*]/;
const REMOTE_URL = /^(?:[a-z+]+:\/\/[^/]+\/|[^/:]+:)(?:\/)?([^/].*?)(?:\.git)?\/?$/i;

export interface GitSource {
  /** Absent if it is known to be this repository. */
  url?: string;
  revision?: string;
  /** The revision is known to be no branch. */
  pinned?: boolean;
}

/** Tells by the checkout's remotes whether a URL is its own. With none, there is nothing to say that it is not. */
export async function remoteMatcher(checkout: string): Promise<(url: string) => boolean> {
  const listed = await runTool('git', ['config', '--get-regexp', '^remote\\..*\\.url$'], checkout).catch(() => '');
  const own = listed.split('\n').flatMap((line) => ownerAndName(line.slice(line.indexOf(' ') + 1)) ?? []);
  return (url) => own.length === 0 || own.includes(ownerAndName(url) ?? '');
}

/** The host is left out, since it differs between SSH, HTTPS and a mirror. */
function ownerAndName(url: string): string | undefined {
  return url.startsWith('file:') ? undefined : REMOTE_URL.exec(url)?.[1]?.toLowerCase();
}

/** Throws unless the checkout is what the source gives. `path` is what is wanted from it. */
export async function requireCheckout(reading: Reading, source: GitSource, path: string): Promise<void> {
  const { url, revision = 'HEAD', pinned = PINNED.test(revision) } = source;
  if (url !== undefined && !reading.repository.isAt(url)) {
    if (!pinned) await watchNamesake(reading, path);
    throw new Error(`it is from ${withoutLogins(url)}, which is not a Git remote of this repository`);
  }
  if (pinned) throw new Error(`it is from Git revision ${revision}, and only the checkout is rendered`);
  reading.branches.push(revision);
}

/** Another source may be made from this repository, so a change to a folder of the same name must not pass unseen. */
export async function watchNamesake(reading: Reading, path: string): Promise<void> {
  const namesake = reading.path(path);
  if (existsSync(namesake) && relative(reading.repository.checkout, namesake) !== '') await reading.addTree(namesake);
}
