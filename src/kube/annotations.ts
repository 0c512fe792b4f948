/** The API server's limit on the keys and values of an object's annotations together. */
const MAX_ANNOTATION_BYTES = 256 * 1024;

export function annotationsFit(annotations: Record<string, string>): boolean {
  return Buffer.byteLength(Object.entries(annotations).flat().join('')) <= MAX_ANNOTATION_BYTES;
}
