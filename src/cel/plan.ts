import { access, isPresent } from './access.ts';
import type { Meter } from './cost.ts';
import { undecidable } from './errors.ts';
import { TYPES } from './library/conversions.ts';
import { findFunction } from './library/index.ts';
import { MACROS } from './macros.ts';
import { junction, mismatch, type Program, truthOf } from './program.ts';
import { type Expr, memberOf, nameOf, unmarked } from './syntax.ts';
import { is, listOf, mappingOf, uint, type Value } from './values.ts';

type ExprOf<Case> = Extract<Expr['exprKind'], { case: Case }>['value'];

interface Scope {
  /** The variables in reach, each at its slot. */
  names: string[];
  depth: number;
}

const MAX_DEPTH = 300;
/** The API server's charges. */
const LIST_COST = 10;
const MAP_COST = 30;

/**
 * Turns a syntax tree into closures. The library's own planner has no optional values, custom types or two-variable
 * macros, and reports a missing function as an error that `||` absorbs.
 */
export function planRule(expr: Expr): Program {
  return plan(expr, { names: ['self', 'oldSelf'], depth: 0 });
}

function plan(expr: Expr | undefined, outer: Scope): Program {
  if (outer.depth > MAX_DEPTH) undecidable('the rule is nested too deeply');
  const scope = { names: outer.names, depth: outer.depth + 1 };
  const name = nameOf(expr, 3) ?? '';
  const type = scope.names.includes(name.split('.')[0] as string) ? undefined : TYPES.get(name);
  if (type) return () => type;
  const node = expr?.exprKind;
  switch (node?.case) {
    case 'constExpr': {
      const value = constantOf(node.value);
      return () => value;
    }
    case 'identExpr': {
      const slot = scope.names.lastIndexOf(name);
      return slot < 0 ? undecidable(`unknown name ${name.slice(0, 60)}`) : (variables) => variables[slot] as Value;
    }
    case 'selectExpr':
      return planSelect(node.value, scope);
    case 'listExpr':
      return planList(node.value, scope);
    case 'structExpr':
      return planMap(node.value, scope);
    case 'callExpr':
      return node.value.target ? planMethod(node.value, scope) : planGlobal(node.value, scope);
    default:
      return undecidable('unsupported syntax');
  }
}

function constantOf({ constantKind: constant }: ExprOf<'constExpr'>): Value {
  if (constant.case === 'nullValue') return null;
  return constant.case === 'uint64Value' ? uint(constant.value) : (constant.value as Value);
}

function planSelect(select: ExprOf<'selectExpr'>, scope: Scope): Program {
  const operand = plan(select.operand, scope);
  const { name, isOptional } = memberOf(select.field);
  return select.testOnly
    ? (variables, meter) => isPresent(operand(variables, meter), name, meter)
    : (variables, meter) => access(operand(variables, meter), name, isOptional, meter);
}

/** The value of a list item or map entry; undefined if it is marked `?` and has none. */
function entryOf(value: Value, isOptional: boolean, meter: Meter): Value | undefined {
  if (!isOptional) return value;
  return is(value, 'optional') ? value.value : mismatch([value], meter, 'an optional entry');
}

function planList(list: ExprOf<'listExpr'>, scope: Scope): Program {
  const items = list.elements.map(unmarked).map(({ expr, isOptional }) => ({ item: plan(expr, scope), isOptional }));
  const evaluate: Program = (variables, meter) => {
    meter.charge(LIST_COST + items.length);
    const values = items.map(({ item, isOptional }) => entryOf(item(variables, meter), isOptional, meter));
    return listOf(values.filter((value) => value !== undefined));
  };
  const constants = list.elements.flatMap(({ exprKind }) =>
    exprKind.case === 'constExpr' ? [constantOf(exprKind.value)] : [],
  );
  const constant = listOf(constants);
  return constants.length === items.length ? () => constant : evaluate;
}

function planMap(struct: ExprOf<'structExpr'>, scope: Scope): Program {
  if (struct.messageName) undecidable('unsupported syntax');
  const entries = struct.entries.map((entry) => {
    const { expr, isOptional } = unmarked(entry.keyKind.value as Expr);
    return { key: plan(expr, scope), value: plan(entry.value, scope), isOptional };
  });
  return (variables, meter) => {
    meter.charge(MAP_COST);
    meter.work(entries.length * 20);
    return mappingOf(
      entries.flatMap((entry): [Value, Value][] => {
        const key = entry.key(variables, meter);
        const value = entryOf(entry.value(variables, meter), entry.isOptional, meter);
        return value === undefined ? [] : [[key, value]];
      }),
    );
  };
}

function planGlobal({ function: name, args }: ExprOf<'callExpr'>, scope: Scope): Program {
  if (name === '_[_]') {
    const { expr, isOptional } = unmarked(args[1] as Expr);
    const [container, key] = [plan(args[0], scope), plan(expr, scope)];
    return (variables, meter) => access(container(variables, meter), key(variables, meter), isOptional, meter);
  }
  const programs = args.map((arg) => plan(arg, scope));
  if (name === '_&&_' || name === '_||_') {
    return (variables, meter) => {
      meter.work(2);
      return junction(name === '_||_', programs.length, (at) => (programs[at] as Program)(variables, meter), meter);
    };
  }
  if (name !== '_?_:_') return planCall(name, programs);
  const [condition, whenTrue, whenFalse] = programs as [Program, Program, Program];
  return (variables, meter) => {
    meter.work(1);
    return (truthOf(condition(variables, meter), meter) ? whenTrue : whenFalse)(variables, meter);
  };
}

function planMethod({ function: parsed, target, args }: ExprOf<'callExpr'>, scope: Scope): Program {
  const { name, isOptional } = memberOf(parsed);
  if (isOptional) undecidable('unsupported syntax');
  const macro = MACROS.get(`${name}/${args.length}`);
  if (macro) {
    const names = args.slice(0, macro.variables).map((arg) => nameOf(arg) ?? undecidable('unsupported syntax'));
    const inner = { ...scope, names: [...scope.names, ...names] };
    const expressions = args.slice(macro.variables).map((arg) => plan(arg, inner));
    return macro.plan(plan(target, scope), expressions, scope.names.length);
  }
  const programs = args.map((arg) => plan(arg, scope));
  const namespace = nameOf(target);
  if (namespace && findFunction(`${namespace}.${name}`, args.length)) return planCall(`${namespace}.${name}`, programs);
  const receiver = plan(target, scope);
  const [fallback] = programs;
  if (!fallback || programs.length > 1 || (name !== 'or' && name !== 'orValue')) {
    return planCall(`.${name}`, [receiver, ...programs]);
  }
  // These two evaluate their argument only when they need it.
  return (variables, meter) => {
    const value = receiver(variables, meter);
    meter.charge(1);
    if (!is(value, 'optional')) return mismatch([value], meter, name);
    if (value.value === undefined) return fallback(variables, meter);
    return name === 'or' ? value : value.value;
  };
}

function planCall(name: string, programs: Program[]): Program {
  const call = findFunction(name, programs.length) ?? undecidable(`unsupported function ${name.slice(0, 60)}()`);
  return (variables, meter) =>
    call(
      programs.map((program) => program(variables, meter)),
      meter,
    );
}
