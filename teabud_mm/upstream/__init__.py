"""Repairs to the libraries underneath, one file for each defect."""
