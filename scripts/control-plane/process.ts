import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { type AddressInfo, createServer } from 'node:net';
import { constants } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';

export interface Result {
  code: number | null;
  stdout: string;
  stderr: string;
}

export interface RunOptions {
  input?: string | Buffer;
  env?: NodeJS.ProcessEnv;
  cwd?: string;
}

export interface Daemon {
  pid: number;
  /** The end of what it has printed, on both streams. */
  output(): string;
  running(): boolean;
  /** Resolves to its exit code, or null if a signal ended it. */
  exited: Promise<number | null>;
  stop(signal?: NodeJS.Signals): Promise<void>;
}

const KEPT_OUTPUT = 2 ** 21;
const children = new Set<ChildProcess>();
process.on('exit', () => {
  for (const child of children) child.kill('SIGKILL');
});

/** A signal would otherwise end this process without its `exit` event, and leave the children running. */
export function exitOnSignals(): void {
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) {
    process.on(signal, () => process.exit(128 + constants.signals[signal]));
  }
}

function launch(command: string, args: string[], { input, env, cwd }: RunOptions): ChildProcess {
  // No child may find the user's own cluster.
  const isolation = { KUBECONFIG: '/dev/null', KUBERNETES_SERVICE_HOST: undefined };
  const child = spawn(command, args, { cwd, env: { ...process.env, ...isolation, ...env } });
  children.add(child);
  child.on('close', () => children.delete(child));
  // A child may exit without reading its input.
  child.stdin.on('error', () => {}).end(input);
  child.stdout.setEncoding('utf8');
  child.stderr.setEncoding('utf8');
  return child;
}

/** Runs a command to its end, whatever its exit code. */
export async function run(command: string, args: string[], options: RunOptions = {}): Promise<Result> {
  const child = launch(command, args, options);
  const result = { stdout: '', stderr: '' };
  for (const stream of ['stdout', 'stderr'] as const) {
    child[stream]?.on('data', (text: string) => {
      result[stream] += text;
    });
  }
  const [code] = await once(child, 'close');
  return { code, ...result };
}

/** The standard output of a command that has to succeed. */
export async function must(running: Promise<Result>): Promise<string> {
  const { code, stdout, stderr } = await running;
  if (code !== 0) throw new Error(`a command exited with ${code}: ${stderr}${stdout}`);
  return stdout;
}

export function startDaemon(command: string, args: string[], options: RunOptions = {}): Daemon {
  const child = launch(command, args, options);
  let output = '';
  let running = true;
  const keep = (text: string): void => {
    output += text;
    if (output.length > 2 * KEPT_OUTPUT) output = output.slice(-KEPT_OUTPUT);
  };
  child.stdout?.on('data', keep);
  child.stderr?.on('data', keep);
  child.on('error', (error) => keep(error.message));
  const exited = new Promise<number | null>((resolve) => {
    child.on('close', (code) => {
      running = false;
      resolve(code);
    });
  });
  return {
    pid: child.pid ?? Number.NaN,
    output: () => output,
    running: () => running,
    exited,
    async stop(signal = 'SIGKILL'): Promise<void> {
      child.kill(signal);
      await exited;
    },
  };
}

/** Polls until `probe` is truthy. A rejection counts as "not yet". Gives up at once if `daemon` ends. */
export async function waitFor(what: string, probe: () => Promise<unknown>, daemon?: Daemon): Promise<void> {
  const deadline = Date.now() + 120_000;
  let failure = '';
  while (Date.now() < deadline && (daemon?.running() ?? true)) {
    try {
      if (await probe()) return;
    } catch (error) {
      failure = String(error);
    }
    await sleep(50);
  }
  throw new Error(`gave up waiting for ${what}. ${failure}\n${daemon?.output().slice(-4000) ?? ''}`);
}

/** A port below the ephemeral range, so that no outgoing connection takes it before it is bound. */
export async function freePort(): Promise<number> {
  for (;;) {
    const server = createServer().listen(11_000 + Math.floor(Math.random() * 21_000), '127.0.0.1');
    try {
      await once(server, 'listening');
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code === 'EADDRINUSE') continue;
      throw error;
    }
    const { port } = server.address() as AddressInfo;
    await once(server.close(), 'close');
    return port;
  }
}
