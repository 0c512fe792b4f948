import { generateKeyPairSync } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { createServer as createHttpsServer } from 'node:https';
import { createServer as createTcpServer, connect as dial } from 'node:net';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { pipeline } from 'node:stream';
import forge from 'node-forge';
import { join as quoted } from 'shlex';
import { afterAll, beforeAll, describe, test } from 'vitest';
import { stringify } from 'yaml';
import { kubernetesBinary } from '../../scripts/control-plane/binaries.ts';
import { MAIN } from '../../scripts/control-plane/guard.ts';
import { freePort, must, run, startDaemon, waitFor } from '../../scripts/control-plane/process.ts';
import { connect } from '../../src/client/api.ts';
import { whoAmI } from '../../src/cluster/identity.ts';
import { useControlPlane } from '../support/cluster.ts';

// Every case runs kubectl too, on the same kubeconfig and in the same environment.

const dir = mkdtempSync(join(tmpdir(), 'crd-keeper-'));
afterAll(() => rmSync(dir, { recursive: true }));

function write(name, content, folder = mkdtempSync(join(dir, 'case-'))) {
  mkdirSync(dirname(join(folder, name)), { recursive: true });
  writeFileSync(join(folder, name), content, { mode: 0o700 });
  return join(folder, name);
}

function certificate(commonName, extensions, issuer = undefined) {
  const key = generateKeyPairSync('rsa', { modulusLength: 2048 }).privateKey.export({ type: 'pkcs1', format: 'pem' });
  const { n, e } = forge.pki.privateKeyFromPem(key);
  const cert = forge.pki.createCertificate();
  cert.publicKey = forge.pki.setRsaPublicKey(n, e);
  cert.serialNumber = '01';
  cert.validity = { notBefore: new Date(Date.now() - 3_600_000), notAfter: new Date(Date.now() + 86_400_000) };
  const subject = [
    { name: 'organizationName', value: 'system:masters' },
    { name: 'commonName', value: commonName },
  ];
  cert.setSubject(subject);
  cert.setIssuer(issuer?.subject ?? subject);
  cert.setExtensions(extensions);
  cert.sign(forge.pki.privateKeyFromPem(issuer?.key ?? key), forge.md.sha256.create());
  const pem = forge.pki.certificateToPem(cert);
  return { subject, key, pem, file: write('tls.crt', pem), keyFile: write('tls.key', key) };
}

const CA = [{ name: 'basicConstraints', cA: true }];
const root = certificate('root', CA);
const intermediate = certificate('intermediate', CA, root);
const sibling = certificate('sibling', CA, root);
const names = [{ name: 'subjectAltName', altNames: [{ type: 2, value: 'corporate.example' }] }];
const serving = certificate('serving', names, intermediate);
const onLoopback = [
  {
    name: 'subjectAltName',
    altNames: [
      { type: 2, value: 'localhost' },
      { type: 7, ip: '127.0.0.1' },
    ],
  },
];
const front = certificate('front', onLoopback, root);
const client = certificate('carol', [{ name: 'extKeyUsage', clientAuth: true }], root);

const plane = useControlPlane({
  apiServerArgs: [`--tls-sni-cert-key=${serving.file},${serving.keyFile}`, `--client-ca-file=${root.file}`],
});
const admin = {};
beforeAll(async () => {
  const { clusters, users } = JSON.parse(readFileSync(plane.kubeconfig, 'utf8'));
  Object.assign(admin, { cluster: clusters[0].cluster, token: users[0].user.token });
  admin.kubectl = await kubernetesBinary('kubectl');
});

function configOf({ cluster = {}, user = { token: admin.token }, ...others } = {}) {
  return {
    apiVersion: 'v1',
    kind: 'Config',
    clusters: [...(others.clusters ?? []), { name: 'c', cluster: { ...admin.cluster, ...cluster } }],
    users: [...(others.users ?? []), { name: 'u', user }],
    contexts: [...(others.contexts ?? []), { name: 'c', context: { cluster: 'c', user: 'u' } }],
    'current-context': 'c',
  };
}
const kubeconfigOf = (parts, folder) => write('config', stringify(configOf(parts)), folder);

const NO_PROXIES = Object.fromEntries(
  ['HTTP_PROXY', 'HTTPS_PROXY', 'NO_PROXY', 'ALL_PROXY'].flatMap((name) => [name, name.toLowerCase()]).map((n) => [n]),
);

/** Each program lists the cluster's Secrets, which takes one request and an identity with rights. */
const PROGRAMS = {
  kubectl: () => [admin.kubectl, 'get', '--raw', '/api/v1/secrets'],
  ours: () => [process.execPath, MAIN, 'helm', 'keep', '--all', '--dry-run'],
};

/** Runs kubectl, then crd-keeper. `observe` adds to each result. */
async function both(kubeconfig, { args = [], env = {}, wrap = (line) => line, observe = () => ({}), input } = {}) {
  const results = [];
  for (const program of Object.values(PROGRAMS)) {
    const [command, ...rest] = wrap([...program(), ...args]);
    const result = await run(command, rest, { env: { ...NO_PROXIES, KUBECONFIG: kubeconfig, ...env }, input });
    results.push({ ...result, ok: result.code === 0, ...observe() });
  }
  return results;
}

const twice = (expected) => [expected, expected];

async function identities(kubeconfig, options = {}) {
  const flags = [...(options.as ? ['--as', options.as] : []), ...(options.asGroup ?? []).map((g) => `--as-group=${g}`)];
  const review = await must(plane.kubectl(['auth', 'whoami', '-o=json', '--kubeconfig', kubeconfig, ...flags]));
  return [JSON.parse(review).status.userInfo, await whoAmI(connect({ kubeconfig, ...options }))];
}

describe.concurrent('a kubeconfig', () => {
  test.for([
    ['a cluster with no server', { clusters: [{ name: 'old', cluster: {} }, { name: 'older' }] }],
    ['a context with no cluster', { contexts: [{ name: 'old', context: { user: 'u' } }, { name: 'older' }] }],
    ['a user whose tokenFile is gone', { users: [{ name: 'old', user: { tokenFile: 'gone' } }, { user: null }] }],
  ])('may hold %s, if that is not in use', async ([, entries], { expect }) => {
    expect(await both(kubeconfigOf(entries))).toMatchObject(twice({ ok: true }));
  });

  test('whose own tokenFile is gone is refused by name, unless a token stands in', async ({ expect }) => {
    const refusal = { ok: false, stderr: expect.stringContaining('/gone') };
    expect(await both(kubeconfigOf({ user: { tokenFile: 'gone' } }))).toMatchObject(twice(refusal));
    const user = { tokenFile: 'gone', token: admin.token };
    expect(await both(kubeconfigOf({ user }))).toMatchObject(twice({ ok: true }));
  });

  test("may be several files: the first entry of a name wins, and its paths start at its file's folder", async ({
    expect,
  }) => {
    const token = write('secrets/token', `${admin.token}\n`);
    const users = [{ name: 'u', user: { tokenFile: 'secrets/token' } }];
    const first = write('config', stringify({ users }), dirname(dirname(token)));
    const files = [write('empty', ''), join(dir, 'missing'), first, kubeconfigOf({ user: { token: 'wrong' } })];
    expect(await both(files.join(delimiter))).toMatchObject(twice({ ok: true }));
  });

  test.for([
    ['a key written twice', (text) => `current-context: other\n${text}`],
    ['the UTF-16 of PowerShell', (text) => Buffer.from(`\ufeff${text}`, 'utf16le')],
    ['a BOM and CRLF', (text) => `\ufeff${text.replaceAll('\n', '\r\n')}`],
  ])('may have %s', async ([, save], { expect }) => {
    expect(await both(write('config', save(stringify(configOf()))))).toMatchObject(twice({ ok: true }));
  });

  test('that cannot be parsed is not quoted', async ({ expect }) => {
    const [kubectl, ours] = await both(write('config', 'users: [{user: {token: hunter2}\n'));
    expect([kubectl.ok, ours.code]).toEqual([false, 2]);
    expect(ours.stderr).toMatch(/^error: cannot read the kubeconfig (?!.*hunter2).*\n$/);
  });
});

describe.concurrent('an exec plugin', () => {
  const V1 = 'client.authentication.k8s.io/v1';
  const answer = (status, apiVersion = V1) => JSON.stringify({ apiVersion, kind: 'ExecCredential', status });

  /** A shell script beside its kubeconfig. It records each run's KUBERNETES_EXEC_INFO, and then does `body`. */
  function plugin(body, exec = {}, rest = {}) {
    const folder = mkdtempSync(join(dir, 'plugin-'));
    const log = write('log', '', folder);
    write('bin/sign in', `#!/bin/sh\nprintf '%s\\n' "$KUBERNETES_EXEC_INFO" >> '${log}'\n${body}\n`, folder);
    const env = [{ name: 'ANSWER', value: answer({ token: admin.token }) }];
    const user = { exec: { apiVersion: V1, command: './bin/sign in', interactiveMode: 'IfAvailable', env, ...exec } };
    const observe = () => {
      const runs = readFileSync(log, 'utf8').split('\n').filter(Boolean);
      writeFileSync(log, '');
      return { runs: runs.map((line) => JSON.parse(line)) };
    };
    return { kubeconfig: kubeconfigOf({ ...rest, user: { ...user, ...rest.user } }, folder), observe };
  }
  const ANSWER = 'printf %s "$ANSWER"';
  const answering = (...args) => ({ env: [{ name: 'ANSWER', value: answer(...args) }] });

  test('is found beside the kubeconfig, shows its prompt, and is not given piped input', async ({ expect }) => {
    const { kubeconfig, observe } = plugin(`echo "Sign in at $1, stdin [$(cat)]" >&2; ${ANSWER}`, { args: ['a b'] });
    const runs = [{ kind: 'ExecCredential', apiVersion: V1, spec: { interactive: false } }];
    const results = await both(kubeconfig, { observe, input: 'a manifest' });
    expect(results).toMatchObject(twice({ ok: true, stderr: 'Sign in at a b, stdin []\n' }));
    expect(results.map((result) => result.runs)).toEqual(twice(runs));
  });

  test.skipIf(process.platform !== 'linux')('reads what the user types on a terminal', async ({ expect }) => {
    const { kubeconfig, observe } = plugin(`read code; [ "$code" = 4711 ] && ${ANSWER}`, { interactiveMode: 'Always' });
    const wrap = (line) => ['script', '--quiet', '--return', '--command', quoted(line), '/dev/null'];
    expect(await both(kubeconfig, { observe, wrap, input: '4711\n' })).toMatchObject(
      twice({ ok: true, runs: [{ spec: { interactive: true } }] }),
    );
    expect(await both(kubeconfig, { observe })).toMatchObject(twice({ ok: false, runs: [] }));
  });

  test('is told of the cluster if it asks', async ({ expect }) => {
    const extensions = [{ name: 'client.authentication.k8s.io/exec', extension: { audience: 'prod' } }];
    const { kubeconfig, observe } = plugin(ANSWER, { provideClusterInfo: true }, { cluster: { extensions } });
    const [kubectl, ours] = await both(kubeconfig, { observe });
    expect(ours.runs).toMatchObject([
      { spec: { cluster: { server: plane.api.server, config: { audience: 'prod' } } } },
    ]);
    expect(ours.runs).toEqual(kubectl.runs);
  });

  test('may give a client certificate, at v1beta1', async ({ expect }) => {
    const apiVersion = `${V1}beta1`;
    const status = { clientCertificateData: client.pem, clientKeyData: client.key };
    const { kubeconfig } = plugin(ANSWER, { apiVersion, interactiveMode: undefined, ...answering(status, apiVersion) });
    expect(await identities(kubeconfig)).toMatchObject(twice({ username: 'carol' }));
  });

  test('is not run for a user who has a token', async ({ expect }) => {
    const { kubeconfig, observe } = plugin('exit 1', {}, { user: { token: admin.token } });
    expect(await both(kubeconfig, { observe })).toMatchObject(twice({ ok: true, runs: [] }));
  });

  test.for([
    ['fails', 'echo Session expired >&2; exit 3', {}, /Session expired.*exit code 3/s],
    ['is missing', '', { command: 'no-such-plugin', installHint: 'Install it with brew.' }, /Install it with brew/],
    ['gives no credential', ANSWER, answering({}), /token/],
    ['answers at another version', ANSWER, answering({ token: 'hunter2' }, `${V1}beta1`), /k8s\.io\/v1\b(?!.*hunter2)/],
  ])('that %s is named as the fault', async ([, body, exec, message], { expect }) => {
    const refusal = { ok: false, stderr: expect.stringMatching(message) };
    expect(await both(plugin(body, exec).kubeconfig)).toMatchObject(twice(refusal));
  });

  test.for([
    [undefined, 1],
    ['2999-01-01T00:00:00Z', 1],
    ['2001-01-01T00:00:00Z', 2],
  ])('whose token expires at %s is run %i times for two rounds of requests', async ([expiry, times], { expect }) => {
    const { kubeconfig, observe } = plugin(ANSWER, answering({ token: admin.token, expirationTimestamp: expiry }));
    const api = connect({ kubeconfig });
    for (const _ of [1, 2]) await Promise.all([whoAmI(api), whoAmI(api)]);
    expect(observe().runs).toHaveLength(times);
  });
});

describe.concurrent('impersonation', () => {
  const everything = {
    as: 'ann',
    'as-uid': '7',
    'as-groups': ['dev', 'ops, night shift'],
    'as-user-extra': { 'example.com/scopes': ['read', 'write'] },
  };

  test.for([
    [everything, {}, { username: 'ann', uid: '7', groups: ['dev', 'ops, night shift', 'system:authenticated'] }],
    [everything, { as: 'bob' }, { username: 'bob', extra: { 'example.com/scopes': ['read', 'write'] } }],
    [everything, { asGroup: ['qa'] }, { username: 'ann', groups: ['qa', 'system:authenticated'] }],
    [{}, { as: 'system:serviceaccount:ci:gate' }, { username: 'system:serviceaccount:ci:gate' }],
    [{}, { as: 'José 李', asGroup: ['équipe'] }, { username: 'José 李', groups: ['équipe', 'system:authenticated'] }],
  ])('of %j with the flags %j', async ([user, flags, expected], { expect }) => {
    const [kubectl, ours] = await identities(kubeconfigOf({ user: { token: admin.token, ...user } }), flags);
    expect(ours).toEqual(kubectl);
    expect(ours).toMatchObject(expected);
  });

  test('takes its rights from --as and --as-group', async ({ expect }) => {
    const refusal = { ok: false, stderr: expect.stringContaining('User "José" cannot list') };
    expect(await both(plane.kubeconfig, { args: ['--as', 'José'] })).toMatchObject(twice(refusal));
    const args = ['--as', 'ann', '--as-group', 'system:masters', '--as-group', 'dev'];
    expect(await both(plane.kubeconfig, { args })).toMatchObject(twice({ ok: true }));
    expect(await both(plane.kubeconfig, { args: ['--as-group', 'dev'] })).toMatchObject(twice({ ok: false }));
  });
});

describe.concurrent('the way to the server', () => {
  async function listening(server, { onTestFinished }) {
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => server.close().closeAllConnections?.());
    return `127.0.0.1:${server.address().port}`;
  }

  test('may be kubectl proxy', async ({ expect, onTestFinished }) => {
    const port = await freePort();
    const proxy = startDaemon(admin.kubectl, ['proxy', `--port=${port}`, '--kubeconfig', plane.kubeconfig]);
    onTestFinished(() => proxy.stop());
    await waitFor('kubectl proxy', async () => proxy.output().includes('Starting to serve'), proxy);
    for (const server of [`http://127.0.0.1:${port}`, `127.0.0.1:${port}`]) {
      const clusters = [{ name: 'c', cluster: { server } }];
      const config = { clusters, contexts: [{ name: 'c', context: { cluster: 'c' } }], 'current-context': 'c' };
      expect(await both(write('config', stringify(config)))).toMatchObject(twice({ ok: true }));
    }
  });

  test('carries no token if it is plain HTTP', async (context) => {
    const seen = [];
    const server = createServer(({ headers }, response) => {
      seen.push([headers.authorization, headers['impersonate-user']]);
      response.end('{"items": [], "metadata": {}}');
    });
    const cluster = { server: `http://${await listening(server, context)}` };
    await both(kubeconfigOf({ cluster, user: { token: 'hunter2', as: 'ann' } }));
    context.expect(seen).toEqual(twice([undefined, 'ann']));
  });

  // A label this long is not a DNS name, so a program that skips the proxy fails without asking a name server.
  const HOST = `${'a'.repeat(64)}.corp.example`;

  test.for([
    ['HTTPS_PROXY', 'PROXY', {}, true],
    ['https_proxy', 'http://PROXY', {}, true],
    ['HTTP_PROXY', 'http://PROXY', {}, false],
    ['HTTPS_PROXY', 'PROXY', { NO_PROXY: 'corp.example' }, false],
    ['HTTPS_PROXY', 'PROXY', { no_proxy: 'other.example, .CORP.example:6443' }, false],
    ['HTTPS_PROXY', 'PROXY', { NO_PROXY: `orp.example,corp.example:443,.${HOST},10.0.0.0/8` }, true],
  ])('with %s=%s and %j goes through the proxy: %s', async ([variable, value, others, isProxied], context) => {
    const tunnels = [];
    const proxy = createServer().on('connect', ({ url }, socket) => {
      tunnels.push(url);
      socket.write('HTTP/1.1 200 OK\r\n\r\n');
      pipeline(socket, dial(new URL(plane.api.server).port, '127.0.0.1'), socket, () => {});
    });
    const env = { [variable]: value.replace('PROXY', await listening(proxy, context)), ...others };
    const trust = { 'certificate-authority': intermediate.file, 'tls-server-name': 'corporate.example' };
    const kubeconfig = kubeconfigOf({ cluster: { server: `https://${HOST}:6443`, ...trust } });
    const results = await both(kubeconfig, { env, observe: () => ({ tunnels: tunnels.splice(0) }) });
    context.expect(results).toMatchObject(twice({ ok: isProxied, tunnels: isProxied ? [`${HOST}:6443`] : [] }));
  });

  test.for([
    ['the intermediate that signed its certificate', intermediate, true],
    ['another intermediate of the same root', sibling, false],
  ])('is trusted or not with %s as the CA', async ([, ca, ok], { expect }) => {
    const cluster = { 'certificate-authority': ca.file, 'tls-server-name': 'corporate.example' };
    expect(await both(kubeconfigOf({ cluster }))).toMatchObject(twice({ ok }));
  });

  test("is trusted through the system's store if the kubeconfig names no CA", async ({ expect }) => {
    const kubeconfig = kubeconfigOf({
      cluster: { 'certificate-authority': undefined, 'tls-server-name': 'corporate.example' },
    });
    expect(await both(kubeconfig)).toMatchObject(twice({ ok: false }));
    for (const env of [{ SSL_CERT_FILE: intermediate.file }, { SSL_CERT_DIR: dirname(intermediate.file) }]) {
      expect(await both(kubeconfig, { env })).toMatchObject(twice({ ok: true }));
    }
  });

  test("is not trusted through the system's store if the kubeconfig names a CA", async ({ expect }) => {
    const cluster = { 'certificate-authority': sibling.file, 'tls-server-name': 'corporate.example' };
    const env = { SSL_CERT_FILE: intermediate.file };
    expect(await both(kubeconfigOf({ cluster }), { env })).toMatchObject(twice({ ok: false }));
  });

  /** Notes the host that each client asks for, and leads it to `port` on loopback. */
  function socksProxy(hosts, port) {
    return createTcpServer(async (socket) => {
      await once(socket, 'data');
      socket.write(Buffer.from([5, 0]));
      const [request] = await once(socket, 'data');
      const isName = request[3] === 3;
      hosts.push(isName ? request.subarray(5, -2).toString() : request.subarray(4, -2).join('.'));
      socket.write(Buffer.from([5, 0, 0, 1, 0, 0, 0, 0, 0, 0]));
      pipeline(socket, dial(port, '127.0.0.1'), socket, () => {});
    });
  }

  const answeringAs = ({ pem: cert, key }) =>
    createHttpsServer({ cert, key }, (_, response) => response.end('{"items": [], "metadata": {}}'));

  test('may be a SOCKS5 proxy, which resolves the name', async (context) => {
    const hosts = [];
    const proxy = await listening(socksProxy(hosts, new URL(plane.api.server).port), context);
    const trust = { 'certificate-authority': intermediate.file, 'tls-server-name': 'corporate.example' };
    const cluster = { server: `https://${HOST}:6443`, 'proxy-url': `socks5://${proxy}`, ...trust };
    context.expect(await both(kubeconfigOf({ cluster }))).toMatchObject(twice({ ok: true }));
    context.expect(hosts).toEqual(twice(HOST));
  });

  test.for([
    ['127.0.0.1', { type: 7, ip: '127.0.0.1' }, true],
    ['localhost', { type: 2, value: 'localhost' }, false],
  ])('to 127.0.0.1 through SOCKS5, with a certificate for %s', async ([name, altName, ok], context) => {
    const pair = certificate(name, [{ name: 'subjectAltName', altNames: [altName] }], root);
    const server = await listening(answeringAs(pair), context);
    const proxy = await listening(socksProxy([], server.split(':')[1]), context);
    const cluster = {
      server: `https://${server}`,
      'proxy-url': `socks5://${proxy}`,
      'certificate-authority': root.file,
    };
    context.expect(await both(kubeconfigOf({ cluster }))).toMatchObject(twice({ ok }));
  });

  test("may be an https:// proxy with a password, whose certificate is from the kubeconfig's CA", async (context) => {
    const server = await listening(answeringAs(front), context);
    const logins = [];
    const proxy = answeringAs(front).on('connect', ({ headers }, socket) => {
      logins.push(headers['proxy-authorization']);
      socket.write('HTTP/1.1 200 OK\r\n\r\n');
      pipeline(socket, dial(server.split(':')[1], '127.0.0.1'), socket, () => {});
    });
    const proxyUrl = `https://ann:p%40ss@${await listening(proxy, context)}`;
    const cluster = { server: `https://${server}`, 'proxy-url': proxyUrl, 'certificate-authority': root.file };
    context.expect(await both(kubeconfigOf({ cluster }))).toMatchObject(twice({ ok: true }));
    context.expect(logins).toEqual(twice(`Basic ${btoa('ann:p@ss')}`));
  });

  /** A kubeconfig whose server redirects every request to `origin`. */
  async function redirecting(code, origin, context) {
    const server = createHttpsServer({ cert: front.pem, key: front.key }, ({ url }, response) =>
      response.writeHead(code, { location: origin + url }).end(),
    );
    const cas = write('ca.crt', root.pem + readFileSync(admin.cluster['certificate-authority'], 'utf8'));
    return kubeconfigOf({
      cluster: { server: `https://${await listening(server, context)}`, 'certificate-authority': cas },
    });
  }

  test.for([302, 307, 308])('may be a redirect with %i', async (code, context) => {
    context.expect(await both(await redirecting(code, plane.api.server, context))).toMatchObject(twice({ ok: true }));
  });

  test('a write follows a 307 with its body, and is not turned into a GET by a 302', async (context) => {
    const through = async (code) => whoAmI(connect({ kubeconfig: await redirecting(code, plane.api.server, context) }));
    context.expect(await through(307)).toMatchObject({ username: 'admin' });
    await context.expect(through(302)).rejects.toThrow('would turn a POST into a GET');
  });

  test('a redirect to plain HTTP is refused, and gets no token', async (context) => {
    const seen = [];
    const plain = await listening(
      createServer(({ headers }) => seen.push(headers)),
      context,
    );
    const api = connect({ kubeconfig: await redirecting(307, `http://${plain}`, context) });
    await context.expect(whoAmI(api)).rejects.toThrow(`redirects to http://${plain} (307), which gets no credentials`);
    context.expect(seen).toEqual([]);
  });
});
