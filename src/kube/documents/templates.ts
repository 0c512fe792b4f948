import { isObject } from '../json.ts';
import { type Document, type Fields, InputError } from './document.ts';

export const UNRENDERED =
  'this is an unrendered Helm template: render it with "helm template", or pass the chart with --chart';

const HELM_ACTION = /\{\{[^{}]{0,200}?(?:\.(?:Values|Release|Chart)\b|\b(?:template|include) )/;

/** A template can be valid YAML. Schemas are not searched, since descriptions and defaults may quote templates. */
export function refuseTemplate(document: Document): void {
  const { name, labels, annotations } = fieldsOf(document.object.metadata);
  const { 'kubectl.kubernetes.io/last-applied-configuration': _schemas, ...notes } = fieldsOf(annotations);
  const { group, names, conversion } = fieldsOf(document.object.spec);
  const action = findAction([name, notes, labels, group, names, conversion]);
  if (action) throw new InputError(document, UNRENDERED, document.text.indexOf(action));
}

function fieldsOf(value: unknown): Fields {
  return isObject(value) ? value : {};
}

function findAction(value: unknown): string | undefined {
  if (typeof value === 'string') return HELM_ACTION.exec(value)?.[0];
  return typeof value === 'object' && value !== null ? Object.values(value).map(findAction).find(Boolean) : undefined;
}
