import { randomBytes } from 'node:crypto';
import { mkdirSync, mkdtempSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { stringify } from 'yaml';
import { must } from '../../scripts/control-plane/process.ts';

/** An operator's Helm release. A ConfigMap stands for its Deployment, since no pod would start. */
export function operatorRelease(plane, major) {
  const name = `op-${randomBytes(4).toString('hex')}`;
  const helm = (...args) => plane.helm(major, args);

  /** `templated` and `folder` are lists of documents, or of their texts, for `templates/` and `crds/`. */
  function chart(image, { templated = [], folder = [] }) {
    const dir = mkdtempSync(join(plane.dir, 'chart-'));
    const operator = {
      apiVersion: 'v1',
      kind: 'ConfigMap',
      metadata: { name },
      data: { image, token: '{{ .Values.token }}' },
    };
    const files = [
      ['Chart.yaml', { apiVersion: 'v2', name: 'operator', version: `${image}.0.0` }],
      ['values.yaml', { token: 'hunter2' }],
      ...[operator, ...templated].map((document, i) => [`templates/${i}.yaml`, document]),
      ...folder.map((document, i) => [`crds/${i}.yaml`, document]),
    ];
    for (const [file, document] of files) {
      mkdirSync(dirname(join(dir, file)), { recursive: true });
      writeFileSync(join(dir, file), typeof document === 'string' ? document : stringify(document));
    }
    return dir;
  }

  return {
    name,
    chart,
    helm: (verb, ...args) => helm(verb, name, ...args),
    install: (image, contents) => helm('install', name, chart(image, contents)),
    upgrade: (image, contents) => helm('upgrade', name, chart(image, contents)),
    /** The running operator's image, or '' if there is none. */
    image: () => must(plane.kubectl(['get', 'configmap', name, '--ignore-not-found', '-o=jsonpath={.data.image}'])),
  };
}
