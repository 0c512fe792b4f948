/** Installs the control plane and Helm once, before any test file would have to wait for them. */
export default async function setup() {
  await import('../../scripts/fetch-binaries.ts');
}
