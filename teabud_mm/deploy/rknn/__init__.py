"""The RKNN toolkit: building, simulating, and reading what its compiler says."""
