// What managed clusters refuse, played by stand-ins that follow their documented rules. No server runs.
import { once } from 'node:events';
import { createServer } from 'node:https';
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { installGuard } from '../../scripts/control-plane/guard.ts';
import { must } from '../../scripts/control-plane/process.ts';
import { CHART, INSTALL_YAML } from '../../scripts/manifests/render.ts';
import { issuerFor } from '../../src/tls/issue.ts';
import { ofKind, render } from '../support/chart.ts';
import { cli } from '../support/cli.ts';
import { mergePatch, useControlPlane } from '../support/cluster.ts';
import { setCaBundles } from '../support/fleet.ts';
import { eventually } from '../support/verdicts.ts';

const plane = useControlPlane();
const kubectl = (...args) => plane.kubectl(args);
const apply = (objects, ...flags) =>
  plane.kubectl(['apply', '-f', '-', ...flags], JSON.stringify({ apiVersion: 'v1', kind: 'List', items: objects }));
const stderrOf = (command) => async () => (await command()).stderr;
const deleteNamespace = (name) => stderrOf(() => kubectl('delete', 'namespace', name, '--dry-run=server'));

function rule(name, group, resource, expression) {
  const common = { apiVersion: 'admissionregistration.k8s.io/v1', metadata: { name } };
  const resourceRules = [{ apiGroups: [group], apiVersions: ['*'], resources: [resource], operations: ['CREATE'] }];
  const validations = [{ expression, message: `${name} refuses this` }];
  return [
    { ...common, kind: 'ValidatingAdmissionPolicy', spec: { matchConstraints: { resourceRules }, validations } },
    { ...common, kind: 'ValidatingAdmissionPolicyBinding', spec: { policyName: name, validationActions: ['Deny'] } },
  ];
}

async function tryPod(values) {
  const { spec } = ofKind(await render(values), 'Deployment').spec.template;
  const metadata = { name: 'a', namespace: 'crd-keeper' };
  return apply([{ apiVersion: 'v1', kind: 'Pod', metadata, spec }], '--dry-run=server');
}

beforeAll(async () => {
  const levels = (await must(kubectl('get', 'prioritylevelconfigurations', '-o=jsonpath={..name}'))).split(' ');
  const knowsLevel = `object.spec.priorityLevelConfiguration.name in ${JSON.stringify(levels)}`;
  await must(
    apply([
      ...rule('gke', 'flowcontrol.apiserver.k8s.io', 'flowschemas', knowsLevel),
      ...rule('openshift', '', 'pods', '!object.spec.?securityContext.?runAsUser.hasValue()'),
    ]),
  );
  const ownLevel = ofKind(await render({ flowControl: { shares: 20 } }), 'FlowSchema');
  await eventually(
    stderrOf(() => apply([ownLevel], '--dry-run=server')),
    (it) => it.toContain('gke refuses this'),
  );
});

test.for([3, 4])('Helm %i installs on GKE, and its namespace stays until it is uninstalled', async (major) => {
  const namespace = `helm-${major}`;
  await must(plane.helm(major, ['install', 'crd-keeper', CHART, '-n', namespace, '--create-namespace']));
  await expect.poll(deleteNamespace(namespace)).toContain('this namespace holds crd-keeper and its snapshots');
  await must(plane.helm(major, ['uninstall', 'crd-keeper', '-n', namespace]));
  await expect.poll(deleteNamespace(namespace)).toBe('');
});

test('install.yaml installs on GKE and OpenShift, and deleting it leaves only the namespace', async () => {
  await must(kubectl('apply', '-f', INSTALL_YAML));
  await must(tryPod({}));
  expect((await tryPod({ podSecurityContext: { runAsUser: 1000 } })).stderr).toContain('openshift refuses this');

  await expect.poll(deleteNamespace('crd-keeper')).toContain('deletes the snapshots for good');
  const { stdout, stderr } = await kubectl('delete', '-f', INSTALL_YAML, '--wait=false');
  expect(stderr.trim().split('\n')).toEqual([expect.stringContaining('deletes the snapshots for good')]);
  expect(stdout).toContain('validatingwebhookconfiguration');
  const left = JSON.parse(await must(kubectl('get', '-f', INSTALL_YAML, '--ignore-not-found', '-o=json')));
  expect(left).toMatchObject({ kind: 'Namespace', status: { phase: 'Active' } });
  await expect.poll(deleteNamespace('crd-keeper')).toBe('');
});

describe('self-test names the cause', () => {
  const installed = {};
  beforeAll(async () => {
    Object.assign(installed, await installGuard(plane));
  });

  test("when the kubelet answers on the pod's port, as on EKS Fargate", async () => {
    const issuer = issuerFor(['fargate-ip-192-0-2-1.ec2.internal']);
    const ca = await issuer.ca(Date.now(), 86_400_000);
    const { certificate, key } = await issuer.serving(ca, Date.now(), 86_400_000);
    const kubelet = createServer({ cert: certificate.pem, key });
    await once(kubelet.listen(installed.port, '127.0.0.1'), 'listening');
    onTestFinished(() => void kubelet.close());
    await setCaBundles(plane, ca.certificate.pem);
    expect(await cli(plane, ['self-test'])).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('On EKS Fargate and with hostNetwork, the kubelet has 10250'),
    });
  });

  test('when OpenShift refuses a fixed user', async () => {
    const message =
      'pods "crd-keeper-" is forbidden: unable to validate against any security context constraint: .containers[0].runAsUser: Invalid value: 65532';
    await mergePatch(plane, '/apis/apps/v1/namespaces/crd-keeper/deployments/crd-keeper/status', {
      status: { conditions: [{ type: 'ReplicaFailure', status: 'True', message }] },
    });
    expect(await cli(plane, ['self-test'])).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/security context constraint.*take them out of the chart's podSecurityContext/),
    });
  });
});
