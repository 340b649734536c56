"""Several configs trained over several seeds, and compared."""
