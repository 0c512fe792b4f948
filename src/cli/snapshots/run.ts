import { connect } from '../../client/api.ts';
import { identifyCluster } from '../../recovery/copy/cluster.ts';
import { exportCopy } from '../../recovery/copy/write-folder.ts';
import { completeOnes, findSnapshots, type SnapshotFlags } from '../../recovery/snapshots/find.ts';
import type { StoredSnapshot } from '../../recovery/snapshots/list.ts';
import { openAsOneCopy } from '../../recovery/snapshots/merge.ts';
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
  const [snapshot, ...older] = completeOnes(found, crd);
  const ofLoss = older.filter(({ loss }) => loss === snapshot.loss);
  const copy = await openAsOneCopy(api, [snapshot, ...ofLoss]);
  const { version, objects } = copy.manifest;
  const backup = {
    crd: snapshot.crd,
    path: await exportCopy(copy, flags.to, await identifyCluster(api)),
    version,
    objects,
    notes: copy.notes,
  };
  const data = { namespace, snapshots: [snapshot, ...ofLoss].map(snapshotJson), backup };
  finish(flags, { kind: KIND, data, lines: savedLines(backup), exitCode: EXIT.ok });
}

export function snapshotJson(snapshot: StoredSnapshot): object {
  const { id, loss, crd, operation, reason, precaution, user, createdAt, contents } = snapshot;
  const { objects, bytes, base } = contents ?? {};
  return {
    id,
    loss,
    crd,
    operation,
    reason,
    precaution,
    user,
    createdAt,
    complete: Boolean(contents),
    objects,
    bytes,
    base,
  };
}

function rowOf({ id, crd, operation, reason, precaution, user, createdAt, contents }: StoredSnapshot): string[] {
  const size = contents ? [String(contents.objects), byteSize(contents.bytes)] : ['incomplete', '-'];
  return [id, crd, precaution ? 'precaution' : `${reason} ${operation}`, ...size, user, createdAt.replace(/\.\d+/, '')];
}
