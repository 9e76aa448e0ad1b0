"""From the true channel to throughput: estimation, the uplink, precoding and link adaptation."""
