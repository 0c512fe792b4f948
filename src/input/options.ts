import type { ChartOptions } from './chart.ts';

/** What `check`, `apply` and `approve` are asked to judge, and under which policy. */
export interface ChangeOptions extends ChartOptions {
  filename?: string[];
  kustomize?: string[];
  delete?: string[];
  base?: string[];
  allowEmpty?: boolean;
  policy?: string;
  requirePolicy?: boolean;
  strict?: boolean;
  printWaiver?: boolean;
}
