import { hasCode } from '../../client/errors.ts';
import { command } from '../../kube/command.ts';
import { RULES } from '../../rules/all.ts';
import type { ClusterCheck } from '../check.ts';
import { openDenials, type RecordedDenial } from '../denials.ts';
import type { AuditFinding } from '../finding.ts';
import { type RecentLoss, recentLosses, undoLatest } from '../losses.ts';
import { readRecord } from '../record/read.ts';

/** So that a nightly audit reports each loss once. */
const LOSS_REPORTED_MS = 86_400_000;

/** The messages have no times or counts, which `status` gives, so that those of several clusters fold. */
export const recentDecisions: ClusterCheck = {
  subject: "the server's recent decisions",
  async run(cluster): Promise<AuditFinding[]> {
    const entries = await readRecord(cluster).catch((error: unknown) => {
      if (!hasCode(error, 403)) throw error;
      cluster.note("the server's record of decisions may not be read, so a stuck sync would not be seen");
      return [];
    });
    const losses = (await recentLosses(entries, cluster)).filter(
      (loss) => cluster.now - Date.parse(loss.createdAt) < LOSS_REPORTED_MS && !isMinor(loss),
    );
    const stuck = openDenials(entries, cluster).filter((denial) => denial.stuck);
    return [...losses.map(lossFinding), ...stuck.map(stuckFinding)];
  },
};

/** Ordinary upgrades drop a field of the status, for example, and the default policy only warns of that. */
function isMinor({ rules }: RecentLoss): boolean {
  return rules?.every((id) => RULES.find((rule) => rule.id === id)?.default === 'warn') ?? false;
}

function lossFinding(loss: RecentLoss): AuditFinding {
  const { crd, operation, user, snapshot } = loss;
  const finding = { id: 'recent-loss', crd } as const;
  const message = `data was lost in the last day, when ${user} asked for its ${operation}`;
  if (!snapshot) {
    return {
      ...finding,
      message: `${message}, and there is no snapshot`,
      fix: 'If that was not meant, restore a backup',
    };
  }
  return {
    ...finding,
    message,
    fix: 'If that was not meant, take it back',
    command: loss.command,
    commandForAll: loss.latest ? undoLatest : undefined,
  };
}

function stuckFinding({ crd, operation, user, dryRun, rules }: RecordedDenial): AuditFinding {
  return {
    id: 'sync-stuck',
    crd,
    message: `${user} is being denied its ${operation}${dryRun ? ', at the dry run' : ''}, under ${rules.join(' and ')}`,
    fix: 'Change the manifest or the objects, or add a waiver. To see the denial',
    command: command('crd-keeper', 'status', crd),
    commandForAll: (crds) => command('crd-keeper', 'status', ...crds),
  };
}
