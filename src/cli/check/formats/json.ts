import type { CheckResult, CrdResult, FindingResult, Placement } from '../../../check/result.ts';
import { EXIT } from '../../../util/exit.ts';
import type { Waiver } from '../../../verdict/policy/policy.ts';
import { type DependentsJson, dependentsJson } from '../../backup/output.ts';
import { waysOf } from './text.ts';

// These types are a public format, which docs/reference.md lists: add to them, but rename nothing. They share no type
// with the rest of the program and are filled in field by field, so that no internal change can alter the format.

export interface CheckResultJson {
  policy: string;
  crds: CrdJson[];
  notes: string[];
  waivers?: WaiverJson[];
  unrendered: { installer?: string; source: string; message: string; position?: PositionJson }[];
  cluster?: { context?: string; server: string };
  /** With `--contexts`. Each has an `error`, or else that cluster's own result. */
  clusters?: ({ context: string; error?: string; exitCode: number } & Partial<CheckResultJson>)[];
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
  contexts?: string[];
  installer?: string;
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
  contexts?: string[];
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

export function resultJson({
  policy,
  crds,
  notes,
  waivers,
  unrendered,
  cluster,
  clusters,
}: CheckResult): CheckResultJson {
  return {
    policy,
    crds: crds.map(crdJson),
    notes,
    waivers: waivers?.map(waiverJson),
    unrendered: unrendered.map((one) => ({
      installer: one.installer,
      source: one.source,
      message: one.message,
      position: positionJson(one),
    })),
    cluster: cluster && { context: cluster.context, server: cluster.server },
    clusters: clusters?.map(({ context, error, result }) => ({
      context,
      error,
      exitCode: result?.exitCode ?? EXIT.error,
      ...(result && resultJson(result)),
    })),
  };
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
    contexts: result.contexts,
    installer: result.installer,
    source: result.source,
    position: positionJson(result),
    refusals: result.refusals.map(({ message }) => message),
    warnings: result.warnings.map(({ message }) => message),
    advice: [...waysOf(result), ...result.approvalAdvice].map(({ text, command }) => ({ text, command })),
    webhookDenial: result.serverDenial?.lines.join('\n'),
    dependents: result.dependents && dependentsJson(result.dependents),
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
    contexts: finding.contexts,
    position: positionJson(finding),
  };
}

function waiverJson({ crds, rules, versions, paths, until, reason }: Waiver): WaiverJson {
  return { crds, rules, versions, paths, until, reason };
}

function positionJson({ position }: Placement): PositionJson | undefined {
  return position && { file: position.file, line: position.line, column: position.column };
}
