import { expect, test } from 'vitest';
import { environmentProxy } from '../../src/client/proxy.ts';

test.each([
  ['https://10.96.0.1:443', '.svc, 10.96.0.0/12', false],
  ['https://10.112.0.1', '10.96.0.0/12', true],
  ['https://10.96.0.1', '10.96.0.1', false],
  ['https://10.96.0.1', '10.96.0.1:443', false],
  ['https://10.96.0.1', '10.96.0.1:6443,0.1,10.96.0.0/33,x/8,10.96.0.0/,', true],
  ['https://[fd00::1]:6443', '10.96.0.0/12,fd00::/108', false],
  ['https://[fd00::1]:6443', 'fd00:0::1', false],
  ['https://[fd00::1]:6443', '[fd00::1]:6443', false],
  ['https://[fd01::1]', 'fd00::/108,0.0.0.0/0', true],
  ['https://api.corp.example', '0.0.0.0/0', true],
  ['https://api.corp.example', 'a,*', false],
  ['https://api.corp.example', '*.corp.example', false],
  ['https://corp.example', 'corp.example', false],
  ['https://corp.example', '.corp.example,*.corp.example', true],
  ['https://localhost:6443', '', false],
  ['https://127.0.0.2', '', false],
  ['https://[::1]', '', false],
])('%s with NO_PROXY=%s goes through the proxy: %s', (server, NO_PROXY, isProxied) => {
  const proxy = environmentProxy(new URL(server), { HTTPS_PROXY: 'proxy:3128', NO_PROXY });
  expect(proxy).toBe(isProxied ? 'http://proxy:3128' : undefined);
});

test('the scheme of the server picks the variable, and capitals come first', () => {
  const env = { HTTPS_PROXY: 'socks5://a:1080', https_proxy: 'b', http_proxy: 'c' };
  const proxies = ['https://api', 'http://api'].map((server) => environmentProxy(new URL(server), env));
  expect(proxies).toEqual(['socks5://a:1080', 'http://c']);
});
