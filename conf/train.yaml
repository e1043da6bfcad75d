defaults:
  - common
  - dataset: nci5k
  - encoding: lpca_flow
  # A second encoding beside the first: encoding@extra=rwse
  - encoding@extra: null
  # gine_dropout for dataset=file, and else gps.
  - model: ${lpcaenc.default_model:${dataset}}
  - _self_
  # How the jobs of a sweep run side by side.
  - parallel: null
  # Encodings that want another embedding than the one below have a file of their name.
  - optional embedding: ${encoding}
  - experiment: null
  # What an experiment changes for one encoding.
  - optional per_encoding: ${experiment}/${encoding}

# The networks between the encoding and the model. A run's config.yaml has the sizes that null stood for.
embedding:
  # mlp, linear or eigenpairs
  kind: mlp
  # The model's columns that the encoding takes. null: as many as the encoding has.
  width: 16
  # null: the encoding's width (mlp), or twice the width above (eigenpairs).
  hidden: null
  batch_norm: false
  sign_flip: false
  # A new random rotation of the factors at each step.
  rotate: false
  pair_hidden: 16
  # Whether attention reads a pair encoding on all pairs, or on the edges alone.
  all_pairs: true

training:
  # null: 30, or 200 where the nodes of a graph are split, since an epoch is then one step.
  epochs: null
  batch_size: 64
  # adamw or muon
  optimizer: adamw
  learning_rate: 2.0e-3
  weight_decay: 1.0e-5
  # cosine, cosine_by_epoch, one_cycle, halving or inverse_sqrt
  schedule: cosine
  warmup_epochs: 2
  # For inverse_sqrt.
  warmup_steps: 2000
  clip_norm: 1.0
  # Score and keep a moving average of the weights over about this many epochs.
  averaged_epochs: 0
  # 32-true, bf16-mixed or 16-mixed
  precision: 32-true
  # mae, rmse, r2, accuracy, balanced_accuracy, roc_auc or ap. It also picks the best epoch. null: by the task.
  metric: null
  # Stop after this many epochs without a better validation score.
  patience: null

# The most bytes of pair features to hold. Beyond it they are computed or read for each batch.
# null: 1 GiB on a CPU, and a third of a GPU's memory.
memory_budget: null

# Whether the model reads edge_attr.
edge_features: true

# One fold of a cross-validation, from 0, in place of the dataset's own splits.
fold: null
folds:
  count: 10
  seed: 0
  # A JSON file with the val and test graphs of each fold.
  file: null
# best_epoch: the test score at the best validation epoch. retrain: train again with the validation graphs, and
# average the test score over the last 50 epochs.
protocol: best_epoch

# The folder or checkpoint of an interrupted run with the same settings.
resume: null
tensorboard: false
compile: false

hydra:
  help:
    header: |
      Train a model on a dataset and an encoding. For example:

        lpcaenc train dataset=zinc model=gte encoding=rwse training.epochs=100
        lpcaenc train -m experiment=zinc_short encoding=none,rwse,lpca_flow seed=0,1,2
