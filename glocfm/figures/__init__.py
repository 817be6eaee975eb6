"""GLocFM's tables and figures. They read run folders, and import no model."""
