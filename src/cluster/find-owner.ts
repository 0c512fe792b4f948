export { ownerFinder } from './owners.ts';
