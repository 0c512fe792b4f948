import { countReaders, hasReaders, readersSentence } from '../../cluster/readers.ts';
import { lossyPreferredVersion } from '../../impact/preferred-version.ts';
import { command } from '../../kube/command.ts';
import {
  namesNeverAccepted,
  newerVersions,
  preferredVersion,
  servedVersions,
  storageVersion,
  storedVersions,
  writersAt,
} from '../../kube/crd.ts';
import { memoize } from '../../kube/json.ts';
import type { Crd } from '../../kube/types.ts';
import { migrateFlags } from '../../rules/wording.ts';
import type { Cluster, CrdCheck } from '../check.ts';
import type { AuditFinding } from '../finding.ts';
import { tally } from '../tally.ts';

export const migrationPending: CrdCheck = {
  subject: 'stored versions',
  run(crd): AuditFinding[] {
    const old = storedVersions(crd).filter((version) => version !== storageVersion(crd));
    if (old.length === 0) return [];
    return [
      {
        id: 'migration-pending',
        message: `objects may still be stored at ${old.join(' or ')}, which cannot be removed until they are rewritten`,
        fix: 'Move them to the storage version',
        command: command('crd-keeper', 'migrate', crd.metadata.name),
        commandForAll: (crds) => command('crd-keeper', 'migrate', ...crds),
      },
    ];
  },
};

const readersIn = memoize(countReaders);

export const deprecatedVersionInUse: CrdCheck = {
  subject: 'clients of deprecated versions',
  async run(crd, cluster): Promise<AuditFinding[]> {
    const deprecated = crd.spec.versions.filter((version) => version.deprecated).map(({ name }) => name);
    if (deprecated.length === 0 || servedVersions(crd).length === 0 || namesNeverAccepted(crd)) return [];
    const watched = await noteReaders(crd, deprecated, cluster);
    const writers = await tally(cluster.api, crd, ({ metadata }) =>
      deprecated.flatMap((version) => writersAt(metadata, version).map((writer) => `${writer} at ${version}`)),
    );
    const id = 'deprecated-version-in-use';
    if (!writers) {
      const message = `a client is watching at the deprecated version ${watched.join(' and ')}`;
      return watched.length > 0 ? [{ id, message, fix: "Find it in the API server's audit log, and upgrade it" }] : [];
    }
    const to = [storageVersion(crd), ...newerVersions(crd)].find((version) => !deprecated.includes(version));
    const flags = to ? migrateFlags(crd, to) : [];
    return [
      {
        id,
        message: `objects were written at a deprecated version, by ${writers}`,
        fix:
          flags.length > 0
            ? `Move those writers to ${to}. Then move the objects`
            : 'Move those writers, and the storage version, to a current version. Then clear their old entries',
        command: command('crd-keeper', 'migrate', crd.metadata.name, ...flags),
        commandForAll: (crds) => command('crd-keeper', 'migrate', ...crds, ...flags),
      },
    ];
  },
};

/**
 * Returns the versions that are being watched. Past reads are only a note, since their count never falls again. The
 * garbage collector watches at the preferred version, so that one says nothing.
 */
async function noteReaders(crd: Crd, deprecated: string[], { api, note }: Cluster): Promise<string[]> {
  const versions = servedVersions(crd).filter((name) => deprecated.includes(name) && name !== preferredVersion(crd));
  const readersAt = versions.length > 0 && (await readersIn(api));
  if (!readersAt) return [];
  for (const version of versions) {
    const readers = readersAt(crd, version);
    if (hasReaders(readers)) note(`${crd.metadata.name}: the deprecated ${readersSentence(version, readers)}`);
  }
  return versions.filter((version) => readersAt(crd, version).watches > 0);
}

export const preferredVersionLossy: CrdCheck = {
  subject: 'the version that kubectl uses',
  async run(crd, { api }): Promise<AuditFinding[]> {
    const lossy = !namesNeverAccepted(crd) && lossyPreferredVersion(crd);
    const fields = lossy && (await tally(api, crd, lossy.lostPaths, lossy.readAt));
    if (!fields) return [];
    return [
      {
        id: 'preferred-version-lossy',
        message: `kubectl writes through ${lossy.version}, which lacks fields in use at ${lossy.readAt}, so even "kubectl label" erases them: ${fields}`,
        fix: `Add the fields to ${lossy.version}, convert them with a conversion webhook, or stop serving it. Until then, keep a copy`,
        command: command('crd-keeper', 'backup', crd.metadata.name, '--to', './backup'),
        commandForAll: (crds) => command('crd-keeper', 'backup', ...crds, '--to', './backup'),
      },
    ];
  },
};

export const noVersionServed: CrdCheck = {
  subject: 'served versions',
  run(crd): AuditFinding[] {
    if (servedVersions(crd).length > 0) return [];
    const index = crd.spec.versions.findIndex(({ storage }) => storage);
    const patch = JSON.stringify([{ op: 'replace', path: `/spec/versions/${index}/served`, value: true }]);
    return [
      {
        id: 'no-version-served',
        message: 'no version is served, so any objects can be neither read nor backed up',
        fix: 'Serve the storage version',
        command: command('kubectl', 'patch', 'crd', crd.metadata.name, '--type=json', '-p', patch),
      },
    ];
  },
};
