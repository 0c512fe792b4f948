import { test } from 'vitest';
import { KUBERNETES_VERSION } from '../../scripts/control-plane/binaries.ts';
import { hasCode } from '../../src/client/errors.ts';
import { CEL_GROUPS } from '../support/cel-cases.ts';
import { createCrd, createObject, mergePatch, objectPath, useControlPlane } from '../support/cluster.ts';
import { object, objectOf, version, widgets } from '../support/crds.ts';

// The unit tests hold the evaluator to the table of cases. This holds the table to the API server.

const plane = useControlPlane();
const minor = Number(KUBERNETES_VERSION.split('.')[1]);

async function etcd(action, body) {
  return (await fetch(`${plane.etcdUrl}/v3/kv/${action}`, { method: 'POST', body: JSON.stringify(body) })).json();
}

/** Puts the CRD where a later release would have left it, since this one would refuse its rules. */
async function storeCrd(crd, root) {
  const key = btoa(`/registry/apiextensions.k8s.io/customresourcedefinitions/${crd.metadata.name}`);
  const stored = JSON.parse(atob((await etcd('range', { key })).kvs[0].value));
  stored.spec.validation.openAPIV3Schema = root;
  await etcd('put', { key, value: btoa(JSON.stringify(stored)) });
}

/** Installs the group's rules. */
async function install({ schema, isRoot, isStored, cases }) {
  const rules = cases.map(({ rule, optionalOldSelf }, index) => ({ rule, optionalOldSelf, message: `case ${index}.` }));
  const ruled = { ...schema, 'x-kubernetes-validations': rules };
  const root = isRoot ? ruled : object({ spec: ruled });
  const crd = widgets([version('v1', undefined, isStored ? {} : { schema: { openAPIV3Schema: root } })]);
  await createCrd(plane, crd);
  if (isStored) await storeCrd(crd, root);
  return crd;
}

/** The messages of the rules that refuse the group's value. */
async function refusals(crd, { value, old, isRoot }) {
  const widget = objectOf(crd, 'one', isRoot ? value : { spec: value });
  if (old !== undefined) await createObject(plane, crd, { ...widget, spec: old });
  try {
    const query = { dryRun: 'All' };
    await (old === undefined
      ? createObject(plane, crd, widget, query)
      : mergePatch(plane, objectPath(crd, widget), widget, query));
    return [];
  } catch (error) {
    if (!hasCode(error, 422)) throw error;
    return error.status.details.causes.map((cause) => cause.message);
  }
}

for (const group of CEL_GROUPS) {
  test.skipIf(minor < group.since).concurrent(group.name, async ({ expect }) => {
    const crd = await install(group);
    // A stored CRD takes a moment to replace the one that it was written over.
    if (group.isStored) await expect.poll(async () => String(await refusals(crd, group))).toContain('case ');
    const messages = await refusals(crd, group);
    const verdicts = group.cases.map(({ rule }, index) => {
      const message = messages.find((text) => text.endsWith(`case ${index}.`));
      if (!message) return [rule, 'true'];
      return [rule, /rule: case \d+\.$/.test(message) ? 'error' : 'false'];
    });
    // Any other refusal would have kept the rules from running.
    expect(messages.filter((text) => !/case \d+\.$/.test(text))).toEqual([]);
    expect(verdicts).toEqual(group.cases.map(({ rule, expected }) => [rule, expected]));
  });
}
