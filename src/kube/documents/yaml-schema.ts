import { FAILSAFE_SCHEMA, type Schema, Type } from 'js-yaml';

const NULL = /^(~|null|Null|NULL|)$/;
const TRUE = /^(y|Y|yes|Yes|YES|true|True|TRUE|on|On|ON)$/;
const FALSE = /^(n|N|no|No|NO|false|False|FALSE|off|Off|OFF)$/;
const INTEGER = /^([-+]?)(0[xX][\da-fA-F]+|0[bB][01]+|0[oO]?[0-7]+|0|[1-9]\d*)$/;
const FLOAT = /^[-+]?(\.\d+|\d+(\.\d*)?)([eE][-+]?\d+)?$/;
const NOT_FINITE = /^([-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN))$/;
const KINDS = ['scalar', 'sequence', 'mapping'] as const;

/** kubectl's dialect: YAML 1.1 without dates or base 60, and with Go's ways to write a number. */
export function kubectlSchema(integer: (value: bigint) => number | bigint): Schema {
  return FAILSAFE_SCHEMA.extend({
    implicit: [
      scalar('null', (text) => (NULL.test(text) ? null : undefined)),
      scalar('bool', (text) => TRUE.test(text) || (FALSE.test(text) ? false : undefined)),
      scalar('int', (text) => {
        const value = readInteger(text);
        return value === undefined ? undefined : integer(value);
      }),
      scalar('float', readFloat),
      scalar('merge', (text) => (text === '<<' ? text : undefined)),
    ],
    explicit: [
      scalar('binary', (text) => Buffer.from(text, 'base64').toString()),
      scalar('timestamp', (text) => text),
      // Any other tag, such as `!Ref`, is ignored.
      ...KINDS.map((kind) => new Type('', { kind, multi: true, construct: (value) => value ?? '' })),
    ],
  });
}

/** `read` returns undefined for text that is not of this type. */
function scalar(name: string, read: (text: string) => unknown): Type {
  const construct = (text: string | null): unknown => read(text ?? '');
  return new Type(`tag:yaml.org,2002:${name}`, {
    kind: 'scalar',
    resolve: (text) => construct(text) !== undefined,
    construct,
  });
}

function withoutUnderscores(text: string): string {
  return /^[-+.\d]/.test(text) ? text.replaceAll('_', '') : text;
}

function readInteger(text: string): bigint | undefined {
  const [, sign, digits] = INTEGER.exec(withoutUnderscores(text)) ?? [];
  if (!digits || digits.length > 66) return undefined;
  const size = BigInt(digits.replace(/^0(?=\d)/, '0o'));
  const value = sign === '-' ? -size : size;
  return value >= -(2n ** 63n) && value < 2n ** 64n ? value : undefined;
}

function readFloat(text: string): number | undefined {
  if (NOT_FINITE.test(text)) throw new Error(`JSON has no ${text}: quote it if it is text`);
  const digits = withoutUnderscores(text);
  return FLOAT.test(digits) && Number.isFinite(Number(digits)) ? Number(digits) : undefined;
}
