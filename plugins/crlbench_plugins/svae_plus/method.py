"""The method ``svae-plus``."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from crlbench import About, Encoder, Environments, NotApplicable
from crlbench_plugins._shared.kinds import are_counts, stored_samples
from crlbench_plugins.svae_plus.settings import Settings


@dataclass(frozen=True, kw_only=True)
class SVAEPlus(Settings):
    """A negative binomial VAE in which each perturbation shifts the means of a few independent latents."""

    about: ClassVar[About] = About(
        assumes=(
            "Counts, from latents that are independent with variance 1 in each environment. There are many "
            "environments, and each shifts a few latents. The targets need not be known."
        ),
        cite=(
            'Lopez, Tagasovska, Ra, Cho, Pritchard and Regev, "Learning Causal Representations of Single Cells '
            'via Sparse Mechanism Shift Modeling", CLeaR 2023, arXiv:2211.03553.'
        ),
        code="https://github.com/Genentech/sVAE",
        departures=(
            "The authors leave K to be chosen for each data set. We take K = d, under which a perturbation is "
            "expected to have about one target. An observational sample counts as one more perturbation. "
            "Adam has an epsilon of 1e-8 and no weight decay, where scvi-tools has 0.01 and 1e-6, on a loss "
            "summed over all cells. We keep the epoch with the best held-back ELBO, not the last."
        ),
        score_departure="The strength of its sparsity prior is fixed at K = d, not chosen for the data.",
        on_request=True,
        preload=("crlbench_plugins.svae_plus.fitting",),
    )

    def fit(self, data: Environments, rng: np.random.Generator) -> Encoder:
        """The posterior mean, with as targets the shifts that are more likely on than off."""
        if not are_counts(data):
            raise NotApplicable("is for counts: flat rows of whole numbers from 0 up")
        if len(stored_samples(data)) < 2:
            raise NotApplicable("needs two environments, or one and an observational sample")

        from crlbench_plugins.svae_plus.fitting import fit_svae

        return fit_svae(data, self, rng)
