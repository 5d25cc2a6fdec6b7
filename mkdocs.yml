site_name: quantumkinf
site_description: Quantum divergences, regret constants and bandit simulations
site_dir: build/site
use_directory_urls: false
strict: true
hooks: [docs/site_hooks.py]
exclude_docs: |
  /site_hooks.py
  __pycache__/

nav:
  - Home: index.md
  - Tutorial: tutorial.md
  - Divergences and constants:
      - constants.md
      - low-rank.md
      - certificates.md
      - collapse.md
      - many-copies.md
      - memory.md
      - extensions.md
  - Your data:
      - instances.md
      - laboratory.md
      - best-arm.md
  - Single-copy bandits:
      - simulation.md
      - experiments.md
  - Entanglement routing:
      - routing.md
      - scenarios.md
      - link-model.md
  - Figures and tables: figures.md
  - Theory:
      - mathematics.md
      - proofs.md
      - methods.md
  - Reference:  # site_hooks.py appends a page for each package
      - commands.md
      - api.md
  - The project:
      - benchmarks.md
      - contributing.md
      - changelog.md

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false  # the default fonts are fetched from the network
  features: [content.code.copy, navigation.sections, navigation.footer, search.highlight]
extra:
  generator: false
extra_css: [site.css]

markdown_extensions:
  - admonition
  - tables
  - toc: {permalink: true}
  - pymdownx.betterem
  - pymdownx.highlight
  - pymdownx.superfences
  - pymdownx.arithmatex: {generic: true, inline_syntax: [dollar], block_syntax: [dollar]}

plugins:
  - search:
      separator: '[\s\-.,:()]+'  # dots too, so that `d_inf` finds `quantumkinf.d_inf`
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: numpy
            docstring_section_style: list
            docstring_options: {warn_missing_types: false}
            extensions: [griffe_sphinx]  # reads the "#:" comments on constants and fields
            filters: ["!^_", "!^(heading|table_columns)$"]
            inherited_members: true
            members_order: source
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            separate_signature: true
