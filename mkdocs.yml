site_name: pgmkit
strict: true
# The pages then open from the disk too, with no server.
use_directory_urls: false
exclude_docs: "*.py*"

theme:
  name: readthedocs
  highlightjs: false  # it would come from a CDN; Pygments colours the code as the site is built

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight:
      noclasses: true
  - pymdownx.superfences
  - toc:
      permalink: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          # The source is read and never imported, so the build needs none of pgmkit's dependencies.
          paths: [src]
          options:
            allow_inspection: false
            docstring_style: numpy
            docstring_section_style: list
            extensions: [docs/public_names.py]
            # Only pgmkit calls a form's start and generator.
            filters: ["!^_", "!^(start|generator)$"]
            show_bases: false
            show_source: false

nav:
  - index.md
  - Learn:
      - course.md
      - tutorial.md
      - coming-from-pgmpy.md
      - coming-from-other-packages.md
  - How to:
      - how-to-expert-network.md
      - how-to-learn-a-network.md
      - how-to-latent-classes.md
      - how-to-progression.md
      - how-to-raters.md
  - Data and fits:
      - data.md
      - fitting.md
      - cpds.md
      - uncertainty.md
      - sequences.md
      - structure-learning.md
  - Posteriors:
      - coin.md
      - network-posteriors.md
      - pymc.md
      - verdicts.md
  - Networks:
      - inference.md
      - explanations.md
      - independence.md
      - clique-trees.md
      - files.md
      - pictures.md
  - Reference:
      - command-line.md
      - api.md
      - docstrings.md
      - benchmarks.md
      - architecture.md
