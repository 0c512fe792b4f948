import type { Command, Option } from 'commander';
import type { ClusterOptions } from '../../client/kubeconfig.ts';

/** The value that is being typed. */
export interface Slot {
  /** What the help calls it, such as `folder` in `--to <folder>`. */
  placeholder: string;
  typed: string;
  /** From the words before it. */
  flags: ClusterOptions;
}

/** Undefined if the last word is a command or a flag. */
export function slotOf(program: Command, words: string[]): Slot | undefined {
  const earlier = words.slice(0, -1);
  const [command, args] = descend(program, earlier);
  const last = words.at(-1) ?? '';
  const [, joinedFlag, typed = last] = /^(--[a-z-]+)=(.*)$/s.exec(last) ?? [];
  if (typed.startsWith('-')) return undefined;
  const option = optionBefore(command, joinedFlag ? [joinedFlag] : args);
  const placeholder = option ? /[<[]([a-z]+)/.exec(option.flags)?.[1] : command.registeredArguments[0]?.name();
  if (!placeholder) return undefined;
  const given = (flag: string): string | undefined =>
    args.find((word) => word.startsWith(`${flag}=`))?.slice(flag.length + 1) ??
    args.find((_, index) => args[index - 1] === flag);
  return { placeholder, typed, flags: { kubeconfig: given('--kubeconfig'), context: given('--context') } };
}

/** The subcommand that the words name, and its arguments. */
function descend(command: Command, words: string[]): [Command, string[]] {
  const child = command.commands.find((candidate) => candidate.name() === words[0]);
  return child ? descend(child, words.slice(1)) : [command, words];
}

/** The flag to which the next word would belong. */
function optionBefore({ options }: Command, args: string[]): Option | undefined {
  const flag = args.findLast((word) => word.startsWith('-'));
  const option = flag === undefined ? undefined : options.find(({ long, short }) => flag === long || flag === short);
  return option?.variadic || (option?.required && args.at(-1) === flag) ? option : undefined;
}
