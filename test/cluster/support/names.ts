import manifest from '../../../package.json' with { type: 'json' };

export const IMAGE_STORE = '/tmp/images';
/** The README's name for it. The node has the image already, and has no network to pull one from. */
export const REPOSITORY = 'registry.example.com/crd-keeper';
export const IMAGE = `${REPOSITORY}:${manifest.version}`;
