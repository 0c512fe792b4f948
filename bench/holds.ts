import { waitFor } from '../scripts/control-plane/process.ts';
import { type Api, MERGE_PATCH } from '../src/client/api.ts';
import { type ApiPath, collectionPath, corePath, subPath } from '../src/client/paths.ts';
import { deleteCrd } from '../src/cluster/crds.ts';
import { BINDINGS, POLICIES } from '../src/cluster/server-rights.ts';
import { DEFAULT_NAME, DEFAULT_NAMESPACE } from '../src/kube/names.ts';
import { holdsAccountName } from '../src/recovery/holds/format.ts';
import { changeHolds } from '../src/recovery/holds/holds.ts';
import { install, WIDGET, widgetCrd } from './fixtures.ts';
import { interleave, printRatio } from './measure.ts';
import type { Rig } from './rig.ts';

const ROUNDS = Number(process.env.BENCH_ROUNDS ?? 2000);
const NAME = holdsAccountName(DEFAULT_NAME);

/** What the policy that enforces holds costs the writes that it lets pass. It is made to skip the other arms' objects. */
export async function deletesUnderHolds({ plane }: Rig): Promise<void> {
  const { api } = plane;
  const crd = await install(plane, widgetCrd('none'), 0);
  const held = await install(plane, widgetCrd('guard'), 1);
  await addFloorPolicy(api);
  const objectSelector = { matchExpressions: [{ key: 'arm', operator: 'NotIn', values: ['none', 'floor'] }] };
  const patch = { spec: { matchConstraints: { objectSelector } } };
  await api.text({ method: 'PATCH', path: subPath(POLICIES, NAME), body: patch, contentType: MERGE_PATCH });

  const widgets = collectionPath(crd, 'v1', 'default');
  const widget = { apiVersion: `${crd.spec.group}/v1`, kind: crd.spec.names.kind, spec: WIDGET };
  const kinds: Record<string, [ApiPath, object]> = {
    pod: [corePath('default', 'pods'), { spec: { containers: [{ name: 'app', image: 'app' }] } }],
    'custom resource': [widgets, widget],
  };
  const compare = async (situation: string): Promise<void> => {
    for (const [kind, [path, body]] of Object.entries(kinds)) {
      const before = (arm: 'policy' | 'floor' | 'none'): Promise<unknown> =>
        api.text({ method: 'POST', path, body: { ...body, metadata: { name: 'doomed', labels: { arm } } } });
      const remove = (): Promise<unknown> => api.text({ method: 'DELETE', path: subPath(path, 'doomed') });
      const samples = await interleave(
        { policy: remove, floor: remove, none: remove },
        { rounds: ROUNDS, warmUp: ROUNDS / 10, before },
      );
      printRatio(`delete of a ${kind}, ${situation}: hold policy / none`, samples.policy, samples.none);
      printRatio('  the floor, whose condition is `false` / none', samples.floor, samples.none);
    }
  };
  await compare('no hold');
  await compareUpdates(api, widgets, widget);

  await deleteCrd(api, held.metadata.name).catch(() => {});
  const probe = { method: 'DELETE', path: collectionPath(held, 'v1', 'default'), query: { dryRun: 'All' } } as const;
  await waitFor('the policy to refuse', () =>
    api.text(probe).then(
      () => false,
      ({ code }) => code === 403,
    ),
  );
  const until = '2100-01-01T00:00:00Z';
  await changeHolds(api, { name: NAME, namespace: DEFAULT_NAMESPACE }, (holds) => {
    for (let n = 0; n < 100; n++) {
      const lost = { kind: `g${n}.example.com/Widget`, user: 'kim', loss: `${n}`, until, createdBy: until };
      holds.set(`widgets.g${n}.example.com`, { crd: `widgets.g${n}.example.com`, callers: [], lost });
    }
  });
  await compare('100 holds');
}

async function compareUpdates(api: Api, path: ApiPath, body: object): Promise<void> {
  for (const arm of ['policy', 'floor', 'none']) {
    await api.text({ method: 'POST', path, body: { ...body, metadata: { name: arm, labels: { arm } } } });
  }
  // Each round changes a value, because the API server does not store an update that changes nothing.
  const update = (arm: string) => (round: number) => {
    const patch = { metadata: { annotations: { round: `${round}` } } };
    return api.text({ method: 'PATCH', path: subPath(path, arm), body: patch, contentType: MERGE_PATCH });
  };
  const samples = await interleave(
    { policy: update('policy'), floor: update('floor'), none: update('none') },
    { rounds: ROUNDS, warmUp: ROUNDS / 10 },
  );
  printRatio('update of a custom resource, no hold: hold policy / none', samples.policy, samples.none);
  printRatio('  the floor, whose condition is `false` / none', samples.floor, samples.none);
}

/** The least that a policy with this parameter can cost: a copy that evaluates nothing. */
async function addFloorPolicy(api: Api): Promise<void> {
  const copy = async (path: ApiPath, changes: (spec: Record<string, object>) => object): Promise<void> => {
    const { spec } = await api.json<{ spec: Record<string, object> }>({ path: subPath(path, NAME) });
    await api.text({
      method: 'POST',
      path,
      body: { metadata: { name: 'floor' }, spec: { ...spec, ...changes(spec) } },
    });
  };
  await copy(POLICIES, ({ matchConstraints }) => ({
    matchConstraints: { ...matchConstraints, objectSelector: { matchLabels: { arm: 'floor' } } },
    matchConditions: [{ name: 'never', expression: 'false' }],
  }));
  await copy(BINDINGS, () => ({ policyName: 'floor' }));
}
