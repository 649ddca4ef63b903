"""The method ``ada-gvae``."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from crlbench import About, Encoder, Views
from crlbench_plugins._shared.kinds import require_table
from crlbench_plugins._shared.parameters import Count, Device, Positive
from crlbench_plugins._shared.windows import as_sequences


@dataclass(frozen=True, kw_only=True)
class AdaGVAE:
    """A VAE on pairs, which averages the two posteriors in the latents that seem not to have changed.

    Attributes:
        steps: Each is on one batch of pairs.
        batch_size: Pairs in each step.
        learning_rate: Of Adam. It falls to 0 along half a cosine.
        beta: The weight of the KL term.
        error_weight: That of the squared error of the standardised columns.
        hidden: The width of both networks.
        device: Where the networks are trained.
    """

    steps: Count = 18_000
    batch_size: Count = 64
    learning_rate: Positive = 1e-3
    beta: Positive = 1.0
    error_weight: Positive = 400.0
    hidden: Count = 128
    device: Device = "cpu"

    about: ClassVar[About] = About(
        takes=(Views,),
        assumes=(
            "Pairs of rows of a table, an injective mixing, and independent latents, of which a few are drawn anew "
            "in the second view. No latent may act on another, and nothing else may shape a row."
        ),
        cite=(
            'Locatello, Poole, Rätsch, Schölkopf, Bachem and Tschannen, "Weakly-Supervised Disentanglement Without '
            'Compromises", ICML 2020, arXiv:2002.02886.'
        ),
        code="https://github.com/google-research/disentanglement_lib",
        departures=(
            "The paper has images, a Bernoulli decoder and 300,000 steps at a level rate of 0.0001, and tries six "
            "values of β. A table gets perceptrons and a squared error. That is weighted up, to count against the KL "
            "term as the thousands of pixels of an image do. The weights that are kept are those with the least loss "
            "on held-back pairs."
        ),
        score_departure=(
            "It has our networks and weight of the error for tables, and takes fewer steps at a higher rate."
        ),
        on_request=True,
        preload=("crlbench_plugins.ada_gvae.model",),
    )

    def fit(self, data: Views, rng: np.random.Generator) -> Encoder:
        """The posterior mean."""
        require_table(data)
        pairs = as_sequences(data)

        from crlbench_plugins.ada_gvae.model import fit_ada_gvae

        return fit_ada_gvae(pairs, self, rng)
