site_name: semikernel
site_description: Label many rows from a few labels, with kernel methods
use_directory_urls: false  # so the built site also opens from disk
exclude_docs: "*.py"
hooks: [docs/command_reference.py]
extra_css: [site.css]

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
  - Guides:
      - guides/table.md
      - guides/texts.md
      - guides/photos.md
      - guides/rare-class.md
      - guides/guarantee.md
  - Reference:
      - reference/commands.md
      - reference/files.md
      - reference/columns.md
      - reference/embeddings.md
      - reference/page.md
      - reference/labels.md
      - reference/estimates.md
      - reference/clusters.md
      - reference/large-data.md
      - reference/model-files.md
      - reference/python.md
      - reference/api.md
      - reference/formats.md
      - reference/limits.md
  - Toolbox:
      - toolbox/index.md
      - toolbox/kernels.md
      - toolbox/learners.md
      - toolbox/spectral.md
      - toolbox/streams.md
      - toolbox/vision.md
      - toolbox/adaptation.md
      - toolbox/neural.md
      - gallery.md
  - Method:
      - method/classifier.md
      - method/selection.md
      - method/estimates.md
      - method/clusters.md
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
