import type { ProtectedObjects } from '../../audit/protected-objects.ts';
import type { ValuableOwner } from '../../audit/valuable-owners.ts';
import { count, type Line } from '../shared/output.ts';

const MAX_CRDS = 5;

export function protectionLines({ entries, proposed, value }: ProtectedObjects): Line[] {
  const lines = entries.filter(({ crds }) => crds.length > 0).map(entryLine);
  if (proposed.length > 0) {
    lines.push(...proposed.map(proposalLine));
    lines.push(`  To protect them, set in crd-keeper's chart:  protectObjects: ${JSON.stringify(value)}`);
  }
  return lines.length > 0 ? [{ text: 'protected objects', tone: 'warning' }, ...lines] : [];
}

function entryLine({ pattern, action, crds }: ProtectedObjects['entries'][number]): string {
  const more = crds.length > MAX_CRDS ? ` and ${crds.length - MAX_CRDS} more` : '';
  const matched = pattern.includes('*') ? ` (${crds.slice(0, MAX_CRDS).join(', ')}${more})` : '';
  return `  ${pattern}: a delete ${action === 'deny' ? 'is refused' : 'gets a warning'}${matched}`;
}

function proposalLine({ crd, volumeClaims, crds }: ValuableOwner): string {
  const owned = [volumeClaims > 0 && count(volumeClaims, 'volume claim'), crds > 0 && count(crds, 'CRD')];
  return `  ${crd}: not protected, and its objects own ${owned.filter(Boolean).join(' and ')}`;
}
