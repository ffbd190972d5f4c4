"""Sphinx settings. Neither the build nor the pages need the network."""

import inspect

from docutils import nodes

import sklearn_consensus

project = "sklearn-consensus"
copyright = "2026, the sklearn-consensus developers"
release = sklearn_consensus.__version__

extensions = [
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "numpydoc",
    "sphinx_gallery.gen_gallery",
    # Draws formulas as images. MathJax would be fetched whenever a page is opened.
    "matplotlib.sphinxext.mathmpl",
]
exclude_patterns = ["_build"]
templates_path = ["_templates"]
default_role = "literal"
highlight_language = "python"
smartquotes = False  # It curls the quotes in default="auto" the wrong way.


def documented_methods(kind):
    """Return the public methods that an instance can have."""
    names = [name for name in dir(kind) if not name.startswith("_")]
    if sklearn_consensus.BaseCombiner in kind.__mro__[1:]:
        names = [name for name in names if name not in FOR_SUBCLASSES]
    if kind.__name__ in FIXED_METHODS:
        instance = (
            kind([]) if "estimators" in inspect.signature(kind).parameters else kind()
        )
        names = [name for name in names if hasattr(instance, name)]
    return [name for name in names if callable(getattr(kind, name))]


# These stand only on the page of BaseCombiner.
FOR_SUBCLASSES = (
    "check_members",
    "check_params",
    "choose",
    "choose_with_confidence",
    "combine",
    "drop_members",
    "early_exit",
    "formula",
    "learn",
    "used_positions",
)
FIXED_METHODS = (
    "FusionRuleClassifier",
    "RankCombiner",
    "RankConsensusClassifier",
    "YayamboClassifier",
)
classes = (getattr(sklearn_consensus, name) for name in sklearn_consensus.__all__)
autosummary_context = {
    "documented_methods": {
        k.__name__: documented_methods(k) for k in classes if isinstance(k, type)
    }
}
autodoc_typehints = "none"
numpydoc_show_class_members = False
mathmpl_fontsize = 13.0
mathmpl_srcset = ["2x"]

sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "auto_examples",
    "ignore_pattern": r"compare_digits\.py",
    "within_subsection_order": "FileNameSortKey",
    "download_all_examples": False,
    "abort_on_example_error": True,
}

toc_object_entries_show_parents = "hide"
html_static_path = ["_static"]
html_css_files = ["formulas.css"]
html_theme = "pydata_sphinx_theme"
html_title = project
html_show_sourcelink = False
# Without a second sidebar, lines of 90 columns fit in the code blocks.
html_theme_options = {"navbar_align": "left", "secondary_sidebar_items": []}
html_sidebars = {"index": []}

# Inherited docstrings refer to scikit-learn's manual, whose index is only online.
SKLEARN = "https://scikit-learn.org/stable/"
SKLEARN_LABELS = {
    "metadata_routing": "metadata_routing.html",
    "accuracy_score": "modules/model_evaluation.html#accuracy-score",
    "df_output_transform": "modules/df_output_transform.html",
    "sphx_glr_auto_examples_miscellaneous_plot_set_output.py": (
        "auto_examples/miscellaneous/plot_set_output.html"
    ),
}


def link_to_sklearn(app, env, node, content):
    target = node["reftarget"]
    if node["reftype"] == "term":
        page = f"glossary.html#term-{target}"
    elif node["reftype"] == "ref" and target in SKLEARN_LABELS:
        page = SKLEARN_LABELS[target]
        if not node["refexplicit"]:
            content = nodes.inline(text="scikit-learn's manual")
    else:
        return None
    return nodes.reference("", "", content, refuri=SKLEARN + page)


def setup(app):
    app.connect("missing-reference", link_to_sklearn)
