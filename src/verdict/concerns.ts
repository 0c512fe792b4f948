export { checksFor as raiseConcerns } from './checks.ts';
