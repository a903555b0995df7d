site_name: semikernel
site_description: Label many rows from a few labels, with kernel methods
use_directory_urls: false  # so the built site also opens from disk
exclude_docs: "*.py"
hooks: [docs/command_reference.py]

validation:
  omitted_files: warn
  anchors: warn

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default, primary: teal}
    - {media: "(prefers-color-scheme: dark)", scheme: slate, primary: teal}

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            # Signatures give the types, and plain parameters need no description.
            docstring_options: {warnings: false}
            docstring_section_style: list
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_toc_entry: false
            show_source: false

nav:
  - Home: index.md
  - tutorial.md
  - choosing.md
  - Labeling:
      - page.md
      - loop.md
      - tables.md
      - columns.md
      - embeddings.md
      - trust.md
      - accepting.md
      - finding.md
      - reasons.md
      - discovery.md
  - Methods:
      - classifier.md
      - selection.md
      - kernels.md
      - learners.md
      - spectral.md
      - large-data.md
      - streams.md
      - vision.md
      - adaptation.md
      - neural.md
      - gallery.md
  - Reference:
      - commands.md
      - api.md
      - glossary.md
      - model-files.md
      - limits.md
      - architecture.md
  - Benchmarks:
      - Overview and data: benchmarks/index.md
      - Real tables and texts: benchmarks/real.md
      - The default classifier: benchmarks/classifier.md
      - Ways of choosing labels: benchmarks/yardstick.md
      - Ablation: benchmarks/ablation.md
      - The loop: benchmarks/loop.md
      - The page: benchmarks/page.md
      - Files: benchmarks/tables.md
      - Texts and images: benchmarks/embeddings.md
      - Trust: benchmarks/trust.md
      - Accepting: benchmarks/accepting.md
      - Finding a rare class: benchmarks/finding.md
      - Discovery: benchmarks/discovery.md
      - Kernels and learners: benchmarks/toolbox.md
      - Kernel spectral learning: benchmarks/spectral.md
      - Large files: benchmarks/large-data.md
      - Streams: benchmarks/streams.md
      - Images and video: benchmarks/vision.md
      - Two domains: benchmarks/adaptation.md
      - Neural-kernel networks: benchmarks/neural.md
