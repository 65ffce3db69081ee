"""The real nmmo package as a second engine, and as the oracle for the native one."""
