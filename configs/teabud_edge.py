_base_ = ["_base_/models/teabud_edge.py", "_base_/recipes/field.py"]
