site_name: jsindy
theme: readthedocs
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            show_root_heading: true
            show_source: false
            docstring_options: {warnings: false}
markdown_extensions: [tables, fenced_code]
validation: {anchors: warn}
nav:
  - index.md
  - tutorial.md
  - data.md
  - discovery.md
  - trajectories.md
  - verdict.md
  - solvers.md
  - ensembles.md
  - pdes.md
  - reduced.md
  - output.md
  - devices.md
  - advice.md
  - extending.md
  - migration.md
  - benchmarks.md
  - api.md
