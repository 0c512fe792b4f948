import { usesConversionWebhook } from '../kube/crd.ts';
import type { Crd, KubeObject } from '../kube/types.ts';
import { SAMPLES } from './report.ts';
import type { ObjectCount, ObjectSource, Page } from './source.ts';

/** Objects of any kinds, from files. With no cluster to ask, every Service is taken to exist. */
export function memorySource(all: KubeObject[]): ObjectSource {
  const objectsOf = ({ spec }: Crd): KubeObject[] =>
    all.filter(({ apiVersion, kind }) => kind === spec.names.kind && apiVersion.startsWith(`${spec.group}/`));
  return {
    async count(crd): Promise<ObjectCount> {
      const objects = objectsOf(crd);
      return { total: objects.length, sample: objects.slice(0, SAMPLES) };
    },
    async *pages(crd, { version }): AsyncGenerator<Page> {
      const objects = objectsOf(crd);
      yield { objects: version ? objects.map((object) => convert(crd, object, version)) : objects, remaining: 0 };
    },
    hasService: async () => true,
  };
}

function convert(crd: Crd, object: KubeObject, version: string): KubeObject {
  const apiVersion = `${crd.spec.group}/${version}`;
  if (object.apiVersion !== apiVersion && usesConversionWebhook(crd)) {
    throw new Error(`only the conversion webhook can turn ${object.apiVersion} into ${version}: check on a cluster`);
  }
  return { ...object, apiVersion };
}
