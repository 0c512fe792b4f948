// Prints a folder that holds the image's major version of Node, to put first on PATH.
import { imageNodeBin } from './image/node.ts';

console.log(await imageNodeBin());
