import type { CheckResult, CrdResult, FindingResult } from '../../../check/result.ts';
import type { Waiver } from '../../../verdict/policy/policy.ts';

// These types are a public format, which docs/reference.md lists: add to them, but rename nothing. They share no type
// with the rest of the program and are filled in field by field, so that no internal change can alter the format.

export interface CheckResultJson {
  policy: string;
  crds: CrdJson[];
  notes: string[];
  waivers?: WaiverJson[];
}

export interface CrdJson {
  crd: string;
  operation: 'create' | 'update' | 'delete';
  verdict: 'allow' | 'warn' | 'approved' | 'deny' | 'refused';
  complete: boolean;
  checked: number;
  total?: number;
  findings: FindingJson[];
  approvalToken?: string;
  unchanged: boolean;
  source?: string;
  position?: PositionJson;
  refusals: string[];
  warnings: string[];
  advice: { text: string; command?: string }[];
  webhookDenial?: string;
  dependents?: DependentsJson;
  notes: string[];
}

interface FindingJson {
  rule: string;
  action: 'deny' | 'warn';
  message: string;
  samples: string[];
  count?: number;
  version?: string;
  path?: string;
  reason?: string;
  writers?: string[];
  unproven?: boolean;
  release?: string;
  waiver?: WaiverJson;
  position?: PositionJson;
}

interface WaiverJson {
  crds: string[];
  rules: string[];
  versions?: string[];
  paths?: string[];
  until: string;
  reason: string;
}

interface PositionJson {
  file: string;
  line: number;
  column: number;
}

interface DependentsJson {
  total: number;
  kinds: { kind: string; resource: string; count: number }[];
  unlisted: { resource: string; reason: 'forbidden' | 'unavailable' | 'failed' }[];
}

export function resultJson({ policy, crds, notes, waivers }: CheckResult): CheckResultJson {
  return { policy, crds: crds.map(crdJson), notes, waivers: waivers?.map(waiverJson) };
}

function crdJson(result: CrdResult): CrdJson {
  return {
    crd: result.crd,
    operation: result.operation,
    verdict: result.verdict,
    complete: result.scan.complete,
    checked: result.scan.checked,
    total: result.scan.total,
    findings: result.findings.map(findingJson),
    approvalToken: result.approvalToken,
    unchanged: result.unchanged,
    source: result.source,
    position: positionJson(result),
    refusals: result.refusals.map(({ message }) => message),
    warnings: result.warnings.map(({ message }) => message),
    advice: [...result.advice, ...result.approvalAdvice].map(({ text, command }) => ({ text, command })),
    webhookDenial: result.serverDenial?.lines.join('\n'),
    dependents: dependentsJson(result),
    notes: result.notes,
  };
}

function findingJson(finding: FindingResult): FindingJson {
  return {
    rule: finding.rule,
    action: finding.action,
    message: finding.message,
    samples: finding.samples,
    count: finding.count,
    version: finding.version,
    path: finding.path,
    reason: finding.reason,
    writers: finding.writers,
    unproven: finding.unproven,
    release: finding.stranded?.type === 'children' ? undefined : finding.stranded?.release,
    waiver: finding.waiver && waiverJson(finding.waiver),
    position: positionJson(finding),
  };
}

function waiverJson({ crds, rules, versions, paths, until, reason }: Waiver): WaiverJson {
  return { crds, rules, versions, paths, until, reason };
}

function positionJson({ position }: CrdResult | FindingResult): PositionJson | undefined {
  return position && { file: position.file, line: position.line, column: position.column };
}

function dependentsJson({ dependents }: CrdResult): DependentsJson | undefined {
  if (!dependents) return undefined;
  return {
    total: dependents.total,
    kinds: dependents.kinds.map(({ kind, resource, count }) => ({ kind, resource, count })),
    unlisted: dependents.unlisted.map(({ resource, reason }) => ({ resource, reason })),
  };
}
