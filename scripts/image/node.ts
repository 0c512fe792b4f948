import { condaBin } from '../control-plane/binaries.ts';

/** The major version of Node in the Dockerfile's base image. */
export const IMAGE_NODE = 24;

/** A folder with conda-forge's `node` and `npm` of that major version. */
export function imageNodeBin(): Promise<string> {
  return condaBin(`node-${IMAGE_NODE}`, [`nodejs=${IMAGE_NODE}`]);
}
