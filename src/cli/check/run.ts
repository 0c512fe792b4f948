import { type Baseline, clusterBaseline, fileBaseline } from '../../check/baselines.ts';
import { checkAll } from '../../check/changes.ts';
import { type CheckRequest, noCrdError, readRequest } from '../../check/request.ts';
import { type CheckResult, checkResult } from '../../check/result.ts';
import { connect } from '../../client/api.ts';
import { readState } from '../../input/current-state.ts';
import type { OutputFormat } from '../shared/flags.ts';
import { finish, type Line, type Outcome } from '../shared/output.ts';
import { withProgress } from '../shared/progress.ts';
import type { ChangeFlags } from './change-flags.ts';
import { githubLines } from './formats/github.ts';
import { resultJson } from './formats/json.ts';
import { markdownLines } from './formats/markdown.ts';
import { sarifLines } from './formats/sarif.ts';
import { textOutput } from './formats/text.ts';

type CheckFlags = ChangeFlags & { from?: string[] };

const FORMATS: Partial<Record<OutputFormat, (result: CheckResult) => Line[]>> = {
  markdown: markdownLines,
  github: githubLines,
  sarif: sarifLines,
};

export async function runCheck(flags: CheckFlags): Promise<void> {
  finish(flags, await checkOutcome(flags));
}

export async function checkOutcome(flags: CheckFlags): Promise<Outcome> {
  const request = await readRequest(flags);
  const baseline = await baselineFor(flags, request);
  const options = { serverDecides: !request.policy, printWaiver: flags.printWaiver };
  const changes = await withProgress((progress) => checkAll(flags, request, baseline, { progress }));
  const result = checkResult(changes, baseline, options);
  const format = FORMATS[flags.output];
  const output = format ? { lines: format(result) } : textOutput(result);
  return { kind: 'CheckResult', data: resultJson(result), ...output, exitCode: result.exitCode };
}

async function baselineFor(flags: CheckFlags, { files, base, policy }: CheckRequest): Promise<Baseline> {
  if (flags.from) return fromFiles(flags, flags.from, { files, base, policy });
  const isEmpty = !flags.chart && !flags.delete && files.manifests.length + base.crds.length === 0;
  // With nothing to check, no cluster is needed.
  if (isEmpty) return fileBaseline({ crds: [], objects: [], notes: [] }, flags, policy);
  return clusterBaseline(connect(flags), flags, policy);
}

async function fromFiles(flags: CheckFlags, paths: string[], { files, policy }: CheckRequest): Promise<Baseline> {
  if (flags.requirePolicy && !policy)
    throw new Error('with --from there is no cluster, so --require-policy needs --policy');
  const { crds, objects, notes } = await readState(paths, flags);
  if (crds.length === 0 && !flags.allowEmpty) {
    throw noCrdError(paths.join(', '), notes);
  }
  notes.unshift('with no API server to ask, only its commonest refusals are checked');
  if (objects.length === 0 && !flags.strict) notes.push('--from holds no objects; --strict reports every risky change');
  const written = new Set(files.manifests.map(({ crd }) => crd.metadata.name));
  if (flags.strict && !flags.base && written.size > 0 && crds.some(({ metadata }) => !written.has(metadata.name))) {
    notes.push('--from holds CRDs that the input lacks; --base judges those as deletes');
  }
  return fileBaseline({ crds, objects, notes }, flags, policy);
}
