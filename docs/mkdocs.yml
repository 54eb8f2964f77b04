site_name: hsstan
docs_dir: ../build/pages
site_dir: ../build/site
use_directory_urls: false
hooks:
  - navigation.py
theme:
  name: readthedocs
  highlightjs: false
validation:
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [..]
          options:
            docstring_style: numpy
            docstring_options: {warnings: false}
            filters: ["!^_"]
            inherited_members: true
            show_root_heading: true
            show_source: false
            separate_signature: true
