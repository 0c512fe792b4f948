/**
 * How long after the request that changes a storage version a write may still be stored at the old one. The review of
 * that request takes up to 10 s, and the API server ends a write after 34 s. Tests shorten it through the environment.
 */
export const IN_FLIGHT_MS = Number(process.env.CRD_KEEPER_TEST_IN_FLIGHT_MS ?? 45_000);
