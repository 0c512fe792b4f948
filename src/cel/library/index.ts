import { conversions } from './conversions.ts';
import { formats } from './formats.ts';
import { lists } from './lists.ts';
import { network } from './network.ts';
import { operators } from './operators.ts';
import { optionals } from './optionals.ts';
import { dispatcher, type Implementation } from './overload.ts';
import { quantity } from './quantity.ts';
import { regex } from './regex.ts';
import { semver } from './semver.ts';
import { strings } from './strings.ts';
import { timestamps } from './timestamps.ts';
import { url } from './url.ts';

const OVERLOADS = [
  operators,
  conversions,
  strings,
  regex,
  lists,
  optionals,
  timestamps,
  url,
  network,
  quantity,
  semver,
  formats,
].flat();

/** `arity` counts a method's receiver. */
export function findFunction(name: string, arity: number): Implementation | undefined {
  const overloads = OVERLOADS.filter((overload) => overload.name === name && overload.parameters.length === arity);
  return overloads.length > 0 ? dispatcher(overloads) : undefined;
}
