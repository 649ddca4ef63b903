"""The method ``citris``."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from crlbench import About, Encoder, NotApplicable, Sequences
from crlbench_plugins._shared.kinds import require_table
from crlbench_plugins._shared.parameters import Count, Device, NonNegative, Positive


@dataclass(frozen=True, kw_only=True)
class CITRIS:
    """A VAE that assigns each dimension of its code to the latent whose interventions change it.

    Attributes:
        steps: Each is on one batch of pairs of neighbouring steps.
        batch_size: Pairs in each step.
        learning_rate: The highest rate, of all but the classifier.
        beta: The weight of the KL term.
        classifier_weight: That of the target classifier.
        dimensions_per_latent: The code has this many times d dimensions.
        error_weight: That of the squared error of the standardised columns.
        device: Where the networks are trained.
    """

    steps: Count = 10_000
    batch_size: Count = 512
    learning_rate: Positive = 1e-3
    beta: Positive = 1.0
    classifier_weight: NonNegative = 2.0
    dimensions_per_latent: Count = 2
    error_weight: Positive = 100.0
    device: Device = "cpu"

    about: ClassVar[About] = About(
        takes=(Sequences,),
        assumes=(
            "A table, an invertible mixing, and known targets at each step. The latents are independent given the "
            "last step and the targets, so no edge lies within a step. The interventions are perfect."
        ),
        cite=(
            'Lippe, Magliacane, Löwe, Asano, Cohen and Gavves, "CITRIS: Causal Identifiability from Temporal '
            'Intervened Sequences", ICML 2022, arXiv:2202.03169. This is CITRIS-VAE, with a flow before its prior.'
        ),
        code="https://github.com/phlippe/CITRIS",
        departures=(
            "The paper has images, and its code trains for 200 epochs, which are 39,000 steps on 100,000 pairs. A "
            "table gets perceptrons of width 128. Its squared error is weighted up, to count against the KL term as "
            "the thousands of pixels of an image do. The paper scores each latent's dimensions by a network that is "
            "fitted to the truth. Here they become one column, their first principal component. The weights that are "
            "kept are those with the least loss on held-back pairs. The code has 2d dimensions, as in the authors' "
            "Voronoi experiment, where their default is 16. The two loss weights are their defaults, which they raise "
            "for that experiment. The flow's matrices are not in LU form, and its scalings have no bound."
        ),
        score_departure=(
            "It has our networks and weight of the error for tables, takes fewer steps than the authors', and reduces "
            "each latent's dimensions to one without the truth."
        ),
        on_request=True,
        preload=("crlbench_plugins.citris.fitting",),
    )

    def fit(self, data: Sequences, rng: np.random.Generator) -> Encoder:
        """A column for each latent, in the order of the targets."""
        require_table(data)
        if data.targets is None:
            raise NotApplicable("needs the targets of each step")

        from crlbench_plugins.citris.fitting import fit_citris

        return fit_citris(data, np.concatenate(data.targets), self, rng)
