// The chart's alerts and dashboard queries, run by promtool on made-up series and on what a real server exports.
import { readFileSync } from 'node:fs';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { run } from '../../scripts/control-plane/process.ts';
import { promtoolBinary } from '../../scripts/control-plane/promtool.ts';
import { CHART } from '../../scripts/manifests/render.ts';
import { OPTIONS, ofKind, render } from '../support/chart.ts';
import { createCrd } from '../support/cluster.ts';
import { object, objectOf, version, widgets } from '../support/crds.ts';
import { useGuard } from '../support/guard.ts';
import { logOf } from '../support/log.ts';
import { post, reviewOf } from '../support/reviews.ts';
import { deleteCrd, expectDenied, setVersions } from '../support/verdicts.ts';

const root = await mkdtemp(join(tmpdir(), 'crd-keeper-'));
afterAll(() => rm(root, { recursive: true }));

const RULES = ofKind(await render(OPTIONS.monitoring), 'PrometheusRule').spec;
const ALERTS = RULES.groups[0].rules.map(({ alert }) => alert);
const PANELS = JSON.parse(readFileSync(join(CHART, 'dashboard.json'), 'utf8')).panels;
const queryOf = ({ targets: [{ expr }] }) =>
  expr.replaceAll('$namespace', 'crd-keeper').replace('$__rate_interval', '5m').replace('$__range', '7d');

// The first run installs it, which may take longer than a test is given.
beforeAll(() => promtoolBinary());

async function runPromtool(command, files) {
  const cwd = await mkdtemp(join(root, 'promtool-'));
  for (const [name, content] of Object.entries(files)) await writeFile(join(cwd, name), stringify(content));
  const { code, stdout, stderr } = await run(await promtoolBinary(), command, { cwd });
  expect(code, stdout + stderr).toBe(0);
}

/** Adds the labels that the ServiceMonitor gives. A series is of pod `a` unless it says otherwise. */
function scraped(series) {
  const [, name, own = ''] = series.match(/^(\w+)(?:\{(.*)\})?$/);
  const added = { job: 'crd-keeper', namespace: 'crd-keeper', pod: 'a' };
  const missing = Object.entries(added).filter(([label]) => !own.includes(`${label}=`));
  return `${name}{${[...missing.map(([label, value]) => `${label}="${value}"`), own].filter(Boolean).join(',')}}`;
}

/** `series` holds one value a minute, in promtool's notation. */
function expectSamples(series, minute, expr, samples) {
  const input_series = Object.entries(series).map(([name, values]) => ({ series: scraped(name), values }));
  const tests = [
    { interval: '1m', input_series, promql_expr_test: [{ expr, eval_time: `${minute}m`, exp_samples: samples }] },
  ];
  const files = { 'rules.yaml': RULES, 'test.yaml': { rule_files: ['rules.yaml'], tests } };
  return runPromtool(['test', 'rules', 'test.yaml'], files);
}

/** Exactly these alerts fire, each once. */
const expectFiring = (series, minute, alerts) =>
  expectSamples(
    { up: `1x${minute}`, ...series },
    minute,
    'count by (alertname) (ALERTS{alertstate="firing"})',
    alerts.map((alert) => ({ labels: `{alertname="${alert}"}`, value: 1 })),
  );

describe.concurrent('on made-up series', () => {
  const denied = (dryRun, pod = 'a') =>
    `crd_keeper_decisions_total{operation="delete",verdict="deny",dry_run="${dryRun}",pod="${pod}"}`;
  const expiry = 'crd_keeper_certificate_expiry_timestamp_seconds{certificate="serving"}';
  const space = (bytes) => ({ crd_keeper_snapshot_bytes: `${bytes}x70`, crd_keeper_snapshot_limit_bytes: '100x70' });
  const ready = (a, b) => ({ crd_keeper_ready: a, 'crd_keeper_ready{pod="b"}': b });

  /** What happens, its series, the minute to look at, and the alert that fires then. */
  const CASES = [
    ['no replica is scraped', { up: '0x10' }, 6, 'CrdKeeperDown'],
    ['one of two replicas is down', { up: '0x10', 'up{pod="b"}': '1x10' }, 10],
    ['replicas run, but none is ready', ready('0x10', '0x10'), 6, 'CrdKeeperNotReady'],
    ['one replica is ready', ready('0x10', '1x10'), 10],
    ['replicas take a moment to get ready', ready('0 0 1x10', '0 0 1x10'), 6],
    [
      'a configuration is gone',
      { 'crd_keeper_webhook_registered{configuration="validating"}': '0x10' },
      6,
      'CrdKeeperNotRegistered',
    ],
    ['a certificate has six days left', { [expiry]: `${6 * 86_400}x70` }, 61, 'CrdKeeperCertificateExpiring'],
    ['a certificate has eight days left', { [expiry]: `${8 * 86_400}x70` }, 70],
    ['the policy is rejected', { crd_keeper_policy_valid: '0x10' }, 6, 'CrdKeeperPolicyInvalid'],
    [
      'the admission policy is gone',
      { crd_keeper_admission_policy_present: '0x10' },
      6,
      'CrdKeeperAdmissionPolicyMissing',
    ],
    [
      'a lost object is back beside its hold',
      { 'crd_keeper_holds{state="recreated"}': '1x20' },
      16,
      'CrdKeeperHoldNeedsUndo',
    ],
    ['the dependents of a loss are held', { 'crd_keeper_holds{state="lost"}': '1x20' }, 20],
    ['the grant cannot be written', { crd_keeper_grant_current: '0x10' }, 6, 'CrdKeeperGrantFailing'],
    ['a check is incomplete', { crd_keeper_incomplete_checks_total: '0x20 1x5' }, 22, 'CrdKeeperChecksIncomplete'],
    [
      'both replicas deny',
      { [denied(false)]: '0x20 1x5', [denied(false, 'b')]: '0x20 2x5' },
      22,
      'CrdKeeperChangeDenied',
    ],
    ['a replica denies before its first scrape', { [denied(false)]: '_x20 1x5' }, 22, 'CrdKeeperChangeDenied'],
    ['the last denial is 20 minutes old', { [denied(false)]: '0 1x30' }, 21],
    ['scraping resumes long after a denial', { [denied(false)]: '0 1x20 _x30 1x5' }, 54],
    ['CI is denied all day', { [denied(true)]: '0+5x30', [denied(false)]: '0x30' }, 30],
    ['a sync is stuck at its dry run', { crd_keeper_stuck_dry_runs_total: '0x20 1x5' }, 22, 'CrdKeeperSyncStuck'],
    ['another install denies', { [denied(false).replace('{', '{namespace="other",')]: '0+1x30' }, 30],
    [
      'a loss is admitted',
      { 'crd_keeper_admitted_losses_total{operation="update"}': '0x20 1x5' },
      22,
      'CrdKeeperLossAdmitted',
    ],
    [
      'a snapshot fails',
      { 'crd_keeper_snapshots_total{reason="admitted",result="failed"}': '0x20 1x5' },
      22,
      'CrdKeeperSnapshotFailed',
    ],
    ['a snapshot is saved', { 'crd_keeper_snapshots_total{reason="admitted",result="saved"}': '0x20 1x5' }, 22],
    ['snapshots take 95% of their space', space(95), 61, 'CrdKeeperSnapshotSpaceLow'],
    ['snapshots take 80% of their space', space(80), 70],
  ];

  test.for(CASES)('%s', ([, series, minute, ...alerts]) => expectFiring(series, minute, alerts));

  test('every alert has a case here, and a row in the docs', () => {
    expect(new Set(CASES.flatMap(([, , , ...alerts]) => alerts))).toEqual(new Set(ALERTS));
    expect(
      readFileSync('docs/security.md', 'utf8')
        .match(/(?<=^\| )CrdKeeper\w+/gm)
        .sort(),
    ).toEqual(ALERTS.toSorted());
  });

  test("the dashboard's queries are valid", () => {
    const rules = PANELS.map((panel) => ({ record: `panel_${panel.id}`, expr: queryOf(panel) }));
    return runPromtool(['check', 'rules', 'rules.yaml'], { 'rules.yaml': { groups: [{ name: 'dashboard', rules }] } });
  });
});

describe("on a real server's metrics", () => {
  const plane = useGuard();
  const SIZED = [version('v1', object({ size: { type: 'integer' } }))];
  const [pruned, deleted] = [widgets(SIZED), widgets(SIZED)];
  beforeAll(() =>
    Promise.all([pruned, deleted].map((crd) => createCrd(plane, crd, [objectOf(crd, 'a', { spec: { size: 1 } })]))),
  );

  async function scrape() {
    // The server counts a decision when it logs it.
    await logOf(plane.guard);
    const lines = [...(await plane.metrics()).matchAll(/^(crd_keeper_(?!process|nodejs)\S+) (\S+)$/gm)];
    return Object.fromEntries(lines.map(([, series, value]) => [series, value]));
  }

  /** The series that Prometheus would hold if `action` happened after 20 quiet minutes. */
  async function seriesAround(action) {
    const before = await scrape();
    await action();
    const after = Object.entries(await scrape());
    return Object.fromEntries(after.map(([series, value]) => [series, `${before[series] ?? '_'}x20 ${value}x10`]));
  }

  test('a new replica exports its mode, and its counters at zero', async () => {
    expect(await scrape()).toMatchObject({
      crd_keeper_ready: '1',
      'crd_keeper_mode{mode="enforce"}': '1',
      'crd_keeper_mode{mode="warn"}': '0',
      'crd_keeper_decisions_total{operation="delete",verdict="deny",dry_run="false"}': '0',
      'crd_keeper_findings_total{rule="objects-deleted",action="deny"}': '0',
      'crd_keeper_admitted_losses_total{operation="delete"}': '0',
      'crd_keeper_snapshots_total{reason="admitted",result="failed"}': '0',
      'crd_keeper_scans_total{result="failed"}': '0',
      crd_keeper_incomplete_checks_total: '0',
    });
  });

  test('dry runs set nothing off, not even an incomplete one', async () => {
    const series = await seriesAround(async () => {
      expectDenied(await deleteCrd(plane, deleted, '--dry-run=server'), 'objects-deleted');
      const { status } = await post(plane.guard, reviewOf(widgets(), null, { dryRun: true }));
      expect(status.message).toContain('[check-incomplete]');
    });
    await expectFiring(series, 28, []);
  });

  test('a real denial sets off its alert', async () => {
    const series = await seriesAround(async () => expectDenied(await deleteCrd(plane, deleted), 'objects-deleted'));
    await expectFiring(series, 28, ['CrdKeeperChangeDenied']);
  });

  test('in warn mode a loss sets off its alert, and the dashboard lists what would have been denied', async () => {
    await plane.setPolicy({ mode: 'warn' });
    const series = await seriesAround(async () => {
      expect(await deleteCrd(plane, deleted, '--dry-run=server')).toMatchObject({ code: 0 });
      expect(await setVersions(plane, pruned, [version('v1', object({}))])).toMatchObject({ code: 0 });
      expect(await deleteCrd(plane, deleted)).toMatchObject({ code: 0 });
    });
    expect(await scrape()).toMatchObject({ 'crd_keeper_mode{mode="warn"}': '1' });
    await expectSamples(series, 28, 'count by (operation) (ALERTS{alertname="CrdKeeperLossAdmitted"})', [
      { labels: '{operation="delete"}', value: 1 },
      { labels: '{operation="update"}', value: 1 },
    ]);

    const query = queryOf(PANELS.find(({ type }) => type === 'table'));
    expect(readFileSync('docs/security.md', 'utf8')).toContain(query.replace(/\{.*\}/, ''));
    // An hour after the last sample, as when the pod has since been replaced.
    await expectSamples(series, 90, query, [
      { labels: `{crd="${pruned.metadata.name}",rule="fields-pruned"}`, value: 1 },
      { labels: `{crd="${deleted.metadata.name}",rule="objects-deleted"}`, value: 1 },
    ]);
  });
});
