"""GeoNR-PSW+: a small transformer weighs each ray's geometric constraints, and least squares solves them."""
