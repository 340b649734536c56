"""The MM dataset, its image cache and the training feed."""
