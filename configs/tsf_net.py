_base_ = ["_base_/models/tsf_net.py", "_base_/recipes/tsf_net.py"]

data = "wyteabud"
