# Settings that every command has.

# Holds the raw and processed datasets.
data_dir: ${oc.env:LPCAENC_DATA_DIR,data}
# Holds finished encodings. null turns the cache off.
cache_dir: ${data_dir}/cache
# auto, cpu, cuda or cuda:N
device: auto
# The solver of the factorisations: auto, torch, numba or triton.
backend: auto
seed: 0
progress: true

hydra:
  # A job writes .hydra itself, once it knows that nothing there gets lost.
  output_subdir: null
  job:
    name: ${hydra.job.config_name}
  # With microseconds, runs that start together get separate folders.
  run:
    dir: outputs/${now:%Y-%m-%d}/${now:%H-%M-%S.%f}
  sweep:
    dir: multirun/${now:%Y-%m-%d}/${now:%H-%M-%S.%f}
  job_logging:
    formatters:
      plain:
        format: "%(message)s"
    handlers:
      console:
        formatter: plain
        stream: ext://sys.stderr
      file:
        filename: ${lpcaenc.output_dir:}/${hydra.job.name}.log
        encoding: utf-8
  help:
    app_name: lpcaenc ${hydra.job.config_name}
    header: ""
    template: |
      usage: ${hydra.help.app_name} [-m] [GROUP=OPTION ...] [KEY=VALUE ...]

      ${hydra.help.header}
      == Groups ==

      $APP_CONFIG_GROUPS
      == Settings ==

      $CONFIG
      -m runs one job for each combination of comma-separated values. --hydra-help lists Hydra's other flags.
