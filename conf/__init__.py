"""The settings of the command line."""

from omegaconf import OmegaConf

# A defaults list can choose by another group only through a file for each of its options, or through a resolver.
OmegaConf.register_new_resolver(
    "lpcaenc.default_model", lambda dataset: "gine_dropout" if dataset == "file" else "gps", replace=True
)
