"""GLocFM+: a cosine search for starting points, then a learned fit to the complex channel."""
