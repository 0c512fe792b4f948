import { connect } from '../../client/api.ts';
import type { Loss } from '../../recovery/loss.ts';
import { type BackupChoice, lossesInBackups, openBackups } from '../../recovery/losses/backups.ts';
import { boundHeap } from '../../util/heap.ts';
import { DEFAULT_FOLDER } from '../backup/command.ts';
import { dryRunLines, finish } from '../shared/output.ts';
import { type RestoredJson, restoredJson, resultLines } from './output.ts';
import { askAndRecover, type RecoveryFlags, recoveryExitCode, recoveryOptions } from './recovering.ts';

interface RestoreResult {
  dryRun: boolean;
  crds: RestoredJson[];
}

export async function runRestore(folders: string[], flags: RecoveryFlags & BackupChoice): Promise<void> {
  const backups = await openBackups(folders);
  boundHeap();
  const api = connect(flags);
  const losses = await lossesInBackups(api, backups, flags);
  const options = recoveryOptions(flags, { folder: backups.root ?? DEFAULT_FOLDER, mayRollBack: false });
  const title = ({ sources }: Loss): string => `saved at ${sources[0]?.copy.manifest.createdAt}`;
  const done = await askAndRecover(api, [losses], flags, { ...options, title });
  const results = done.map(({ result }) => result);
  const data: RestoreResult = { dryRun: flags.dryRun ?? false, crds: results.map(restoredJson) };
  const lines = [...resultLines(results, flags), ...dryRunLines(flags)];
  finish(flags, { kind: 'RestoreResult', data, lines, exitCode: recoveryExitCode(done) });
}
