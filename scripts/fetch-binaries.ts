// Runs before the test workers start, so that they do not each install the same programs.
import { messageOf } from '../src/util/errors.ts';
import { helmBinary, kubernetesBinary } from './control-plane/binaries.ts';
import { etcdBinary } from './control-plane/etcd.ts';

try {
  await kubernetesBinary('kube-apiserver');
  await etcdBinary();
  await helmBinary(3);
  await helmBinary(4);
} catch (error) {
  console.error(messageOf(error));
  process.exitCode = 1;
}
