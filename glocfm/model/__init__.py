"""GLocFM as published. Equation numbers are the paper's."""
