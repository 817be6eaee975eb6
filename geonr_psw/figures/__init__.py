"""Tables and figures. They read datasets and run folders, and import no model."""
