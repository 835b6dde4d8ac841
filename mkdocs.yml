site_name: structsim
site_description: Simulate damaged buildings, and train damage detectors on the result

nav:
  - Start: index.md
  - Tutorials:
      - 1. Your own building: tutorials/own-building.md
      - 2. An earthquake study: tutorials/earthquakes.md
      - 3. From measurements to a verdict: tutorials/measurements.md
  - Guides:
      - Structures:
          - Structures and damage: structures.md
          - opensees-models.md
          - nonlinear.md
          - concrete.md
          - elements.md
          - statics.md
      - Datasets:
          - studies.md
          - everyday.md
          - parametric.md
          - clusters.md
      - Earthquakes:
          - ground-motions.md
          - earthquake-studies.md
          - stages.md
      - Real structures:
          - measured.md
          - identification.md
          - calibration.md
      - Detectors:
          - detectors.md
          - verdicts.md
          - own-models.md
          - comparisons.md
          - networks.md
      - Publishing:
          - figures.md
          - sharing.md
  - Methods and benchmarks:
      - Linear solvers: solvers.md
      - nonlinear-method.md
      - newton-method.md
      - laws.md
      - benchmarks.md
      - The papers' tables: reproduction.md
  - Reference:
      - Python:
          - reference/index.md
          - reference/studies.md
          - reference/structures.md
          - reference/model.md
          - reference/laws.md
          - reference/loads.md
          - reference/earthquakes.md
          - reference/solvers.md
          - reference/measurements.md
          - reference/figures.md
          - reference/detectors.md
      - Commands:
          - reference/structsim.md
          - reference/damageml.md
      - dataset.md
      - Changelog: repository/CHANGELOG.md
      - For maintainers:
          - repository/CONTRIBUTING.md
          - code.md

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false # the reader's own fonts, so that nothing is fetched
  icon:
    logo: material/office-building
  features:
    - content.code.copy
    - navigation.footer
    - navigation.sections
    - navigation.tabs
    - search.highlight
    - toc.follow
  palette:
    primary: blue grey
    accent: blue

extra_css:
  - assets/manual.css

extra:
  generator: false
  # Unless a polyfill has this in its name, the offline plugin takes one from a CDN. manual/search.py writes ours.
  polyfills:
    - assets/no-iframe-worker.js

markdown_extensions:
  - admonition
  - attr_list
  - pymdownx.highlight:
      pygments_lang_class: true
      extend_pygments_lang: # our commands have no prompt, so the lexer for consoles would grey them out as output
        - name: console
          lang: bash
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3

hooks:
  - manual/repository.py
  - manual/python_reference.py
  - manual/command_reference.py
  - manual/search.py

plugins:
  - search
  - offline
  - autorefs
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            extensions:
              - manual/fields.py
            docstring_style: google
            docstring_section_style: list
            docstring_options:
              returns_multiple_items: false
              returns_named_value: false
              warn_missing_types: false
            filters: ["!^_", "^__(call|getitem)__$", "^_(learn|evidence)$"] # a user's own detector writes the last two
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false
            show_symbol_type_heading: true

watch: [structsim, damageml, examples, manual, CHANGELOG.md, CONTRIBUTING.md]
