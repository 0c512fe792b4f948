import { lossyPreferredVersion } from '../../impact/preferred-version.ts';
import { namesNeverAccepted, servedVersions, storageVersion, storedVersions, writersAt } from '../../kube/crd.ts';
import { command } from '../../kube/text.ts';
import type { CrdCheck } from '../check.ts';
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

export const deprecatedVersionInUse: CrdCheck = {
  subject: 'writers of deprecated versions',
  async run(crd, { api }): Promise<AuditFinding[]> {
    const deprecated = crd.spec.versions.filter((version) => version.deprecated).map(({ name }) => name);
    if (deprecated.length === 0 || servedVersions(crd).length === 0 || namesNeverAccepted(crd)) return [];
    const writers = await tally(api, crd, ({ metadata }) =>
      deprecated.flatMap((version) => writersAt(metadata, version).map((writer) => `${writer} at ${version}`)),
    );
    if (!writers) return [];
    return [
      {
        id: 'deprecated-version-in-use',
        message: `objects were written at a deprecated version, by ${writers}`,
        fix: 'Move those writers, and the storage version, to a current version. Then clear their old entries',
        command: command('crd-keeper', 'migrate', crd.metadata.name),
        commandForAll: (crds) => command('crd-keeper', 'migrate', ...crds),
      },
    ];
  },
};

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
