"""The verbs that solve a problem: once, over a grid, by gradient descent or piece by piece."""
