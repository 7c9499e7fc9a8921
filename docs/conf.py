project = "fxnn"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
napoleon_use_ivar = True
autodoc_typehints = "none"
myst_enable_extensions = ["dollarmath"]
default_role = "literal"
autodoc_member_order = "bysource"
myst_heading_anchors = 3
