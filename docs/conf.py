project = "fxnn"
extensions = ["myst_parser", "sphinx.ext.autodoc"]
default_role = "literal"
autodoc_member_order = "bysource"
myst_heading_anchors = 3
