"""Coded throughput: NR transport blocks, link adaptation, and the bit-level chain with its abstraction."""
