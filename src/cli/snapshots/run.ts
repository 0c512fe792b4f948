import { connect } from '../../client/api.ts';
import { identifyCluster } from '../../recovery/copy/cluster.ts';
import { exportCopy } from '../../recovery/copy/write-folder.ts';
import { completeOnes, findSnapshots, type SnapshotFlags } from '../../recovery/snapshots/find.ts';
import type { StoredSnapshot } from '../../recovery/snapshots/list.ts';
import { openSnapshot } from '../../recovery/snapshots/open.ts';
import { byteSize } from '../../recovery/snapshots/size.ts';
import { EXIT } from '../../util/exit.ts';
import { savedLines } from '../backup/output.ts';
import type { ClusterFlags } from '../shared/flags.ts';
import { finish, table } from '../shared/output.ts';

const KIND = 'SnapshotsResult';

export async function runSnapshots(
  crd: string | undefined,
  flags: ClusterFlags & SnapshotFlags & { to?: string },
): Promise<void> {
  if (flags.to !== undefined && !crd && !flags.snapshot) throw new Error('--to needs a CRD or --snapshot');
  const api = connect(flags);
  const found = await findSnapshots(api, crd, flags);
  const { namespace, snapshots } = found;
  if (flags.to === undefined) {
    const none = `The namespace ${namespace} has no snapshots${crd ? ` of ${crd}` : ''}.`;
    const header = ['ID', 'CRD', 'CHANGE', 'OBJECTS', 'SIZE', 'BY', 'TIME'];
    const lines = snapshots.length > 0 ? table([header, ...snapshots.map(rowOf)]) : [none];
    const data = { namespace, snapshots: snapshots.map(snapshotJson) };
    return finish(flags, { kind: KIND, data, lines, exitCode: EXIT.ok });
  }
  const [snapshot] = completeOnes(found, crd);
  const { copy } = await openSnapshot(api, snapshot);
  const { version, objects } = copy.manifest;
  const backup = {
    crd: snapshot.crd,
    path: await exportCopy(copy, flags.to, await identifyCluster(api)),
    version,
    objects,
    notes: copy.notes,
  };
  const data = { namespace, snapshots: [snapshotJson(snapshot)], backup };
  finish(flags, { kind: KIND, data, lines: savedLines(backup), exitCode: EXIT.ok });
}

export function snapshotJson({ id, crd, operation, reason, user, createdAt, contents }: StoredSnapshot): object {
  const { objects, bytes, base } = contents ?? {};
  return { id, crd, operation, reason, user, createdAt, complete: Boolean(contents), objects, bytes, base };
}

function rowOf({ id, crd, operation, reason, user, createdAt, contents }: StoredSnapshot): string[] {
  const size = contents ? [String(contents.objects), byteSize(contents.bytes)] : ['incomplete', '-'];
  return [id, crd, `${reason} ${operation}`, ...size, user, createdAt.replace(/\.\d+/, '')];
}
