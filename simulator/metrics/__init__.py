"""How close a recovered channel is to the true one."""
