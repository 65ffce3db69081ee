# The docs as a site. `make docs` and `make lint` build it, and `.venv/bin/mkdocs serve` shows it while you write.
site_name: nmmo-lab
site_dir: build/site
use_directory_urls: false # so that the site also works when it is opened from the disk

# With --strict, each of these fails the build.
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false # The pages load nothing from other hosts.
  features: [content.code.copy, navigation.sections, navigation.footer]
extra_css: [site.css]

markdown_extensions:
  - admonition
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 3 }

hooks: [scripts/site_hooks.py]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            allow_inspection: false # The source is only read, so the build needs no optional package.
            preload_modules: [nmmo_common] # nmmo_lab.UserError is defined there.
            heading_level: 3
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_if_no_docstring: true
            show_root_full_path: false
            show_root_heading: true
            show_source: false
            docstring_section_style: list

nav:
  - index.md
  - Guide:
      - guide/first-run.md
      - guide/training.md
      - guide/evaluation.md
      - guide/replays.md
      - guide/python.md
      - guide/games.md
      - guide/agents.md
      - guide/adept.md
      - guide/own-agent.md
      - guide/messages.md
      - guide/own-game.md
      - guide/looking-inside.md
      - guide/own-player.md
      - guide/language-players.md
      - guide/curriculum.md
      - guide/task-vectors.md
      - guide/own-sampler.md
      - guide/league.md
      - guide/populations.md
      - guide/learners.md
      - guide/own-learner.md
      - guide/imitation.md
      - guide/studies.md
      - guide/sweeps.md
      - guide/cores.md
      - guide/gpu.md
      - guide/clusters.md
      - guide/integrations.md
      - guide/engine.md
  - Reference:
      - reference/commands.md
      - reference/settings.md
      - reference/python.md
      - reference/own-code.md
      - reference/metrics.md
      - reference/formats.md
      - reference/statistics.md
  - results.md
  - architecture.md
