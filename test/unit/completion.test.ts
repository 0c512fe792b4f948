import { describe, test } from 'vitest';
import { MAIN } from '../../scripts/control-plane/guard.ts';
import { must, run } from '../../scripts/control-plane/process.ts';
import { offline } from '../support/cli.ts';

/** Stands in for the package bash-completion, which splits the line, and for readline. */
const PRESS_TAB = `
  crd-keeper() { "$NODE" "$MAIN" "$@"; }
  typed=(crd-keeper "$@")
  _get_comp_words_by_ref() { words=("\${typed[@]}"); cur="\${typed[\${#typed[@]}-1]}"; }
  eval "$(crd-keeper completion bash)"
  case "$(complete -p crd-keeper)" in *'-o default'*) files=FILES ;; esac
  compopt() { [ "$*" = '+o default' ] && files=; }
  __crd_keeper_complete
  echo \${COMPREPLY[*]} $files`;

describe.concurrent('completion', () => {
  test.for([
    ['au', 'audit'],
    ['comp', 'completion'],
    ['helm k', 'keep'],
    ['helm keep --a', '--all --as --as-group'],
    ['check -o ', 'text json markdown github sarif'],
    ['audit --severity m', 'medium'],
    ['completion z', 'zsh'],
    ['check -f ', 'FILES'],
    ['check -f a.yaml b', 'FILES'],
    ['check -f a.yaml --str', '--strict'],
    ['check --policy=p', 'FILES'],
    ['restore --yes ', 'FILES'],
    ['backup a.example.com --to ', 'FILES'],
    ['audit --context ', ''],
  ])('in bash, "%s" offers "%s"', async ([line, offered], { expect }) => {
    const env = { NODE: process.execPath, MAIN };
    const stdout = await must(run('bash', ['-c', PRESS_TAB, 'bash', ...line.split(' ')], { env }));
    expect(stdout.trim()).toBe(offered);
  });

  test.for(['zsh', 'fish', 'powershell'])('has a script for %s that asks the program', async (shell, { expect }) => {
    expect(await must(offline(['completion', shell]))).toMatch(/crd-keeper'? complete/);
  });

  test('names the shells that it knows', async ({ expect }) => {
    expect(await offline(['completion', 'csh'])).toMatchObject({ code: 2, stderr: expect.stringContaining('fish') });
  });
});
