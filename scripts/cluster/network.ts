/** These addresses exist only in the test host's own network namespace, which has no link out. */
export const NODE = { name: 'node', address: '10.200.0.1', serviceRange: '10.201.0.0/24', podRange: '10.202.0.0/24' };
