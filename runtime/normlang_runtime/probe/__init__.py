"""The paper's counterfactual experiment: does the video follow a steered plan?"""
