import { execFileSync } from 'node:child_process';

const build = () => {
  execFileSync(process.execPath, ['scripts/build.mjs'], { stdio: 'inherit' });
};

/** Tests run the built program, so it is built before every run, also in watch mode. */
export default function setup(project) {
  build();
  project.onTestsRerun(build);
}
