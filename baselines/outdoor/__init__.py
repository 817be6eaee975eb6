"""MLP, GNN, CNN and kNN as in GeoNR-PSW's Table 4, and a geometric solver that needs no training."""
