"""GLocFM: indoor localization from channel measurements and the geometry of the room."""
