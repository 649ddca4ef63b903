"""The method ``contrastive``."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from crlbench import About, Diagnostics, Environments, NotApplicable
from crlbench_plugins._shared.composed import ComposedEncoder
from crlbench_plugins._shared.kinds import are_images
from crlbench_plugins._shared.linear import Array
from crlbench_plugins._shared.network_inputs import Whitening, all_samples
from crlbench_plugins._shared.stochastic import require_one_per_latent, require_stochastic
from crlbench_plugins.contrastive.settings import Settings


@dataclass(frozen=True, kw_only=True)
class Contrastive(Settings):
    """Trains a network whose outputs tell each environment from the observational sample as Gaussians would."""

    about: ClassVar[About] = About(
        assumes=(
            "The latents follow a linear Gaussian causal model, and the mixing is injective but may be "
            "nonlinear. There is an observational sample, and for each latent one environment with a hard "
            "intervention on it alone, which leaves it random. The targets need not be known. Under nonlinear "
            "mixing it works best if the interventions shift the means."
        ),
        cite=(
            'Buchholz, Rajendran, Rosenfeld, Aragam, Schölkopf and Ravikumar, "Learning Linear Causal '
            'Representations from Interventions under General Nonlinear Mixing", NeurIPS 2023, arXiv:2306.02235.'
        ),
        code="https://github.com/simonbing/CRLSanityCheck",
        departures=(
            "The encoder is first fitted to a linear guess, which is for each environment the direction whose "
            "variance changes most. From the authors' random start it often learns a folded image of a latent, "
            "above all where no mean is shifted, and from the guess it seldom does. Under linear mixing the "
            "guess accounts for much of the score. "
            "The loss has one more term, the squared norm of the encoder's weights. The network sees the "
            "principal components of the standardised columns, with the first d whitened. Training takes a few "
            "thousand steps at higher learning rates that fall along a cosine, in place of up to 200 epochs at "
            "0.0005. Batches are smaller and drawn with replacement, and each observational row serves every "
            "classifier. There must be exactly d environments."
        ),
        score_departure=(
            "Unless start_steps=0, the network starts from our own linear guess, and under linear mixing it "
            "scores no better than that guess. The loss and the schedule also differ from the authors'. "
            "contrastive-original has their loss."
        ),
        preload=("crlbench_plugins.contrastive.fitting",),
    )

    def fit(self, data: Environments, rng: np.random.Generator) -> ComposedEncoder:
        """An encoder whose latent t is the target of environment t, with the graph in its diagnostics."""
        if are_images(data):
            raise NotApplicable("is for tables. contrastive-original has the authors' network for images")
        require_stochastic(data)
        require_one_per_latent(data)
        samples = all_samples(data)
        inputs = network_inputs(samples)

        from crlbench_plugins.contrastive.fitting import fit_contrastive

        fit = fit_contrastive([inputs(rows) for rows in samples], self, rng)
        diagnostics = Diagnostics(
            targets=np.eye(data.latent_dim, dtype=bool),
            graph=np.abs(fit.edge_weights.T) > self.edge_threshold,
            extra={"cross_entropy": fit.cross_entropy},
        )
        return ComposedEncoder(inputs, fit.encode, diagnostics)


def network_inputs(samples: Environments) -> Callable[[ArrayLike], Array]:
    """The map to principal components about the last sample's mean. The first d have variance 1.

    The others shrink in proportion to the d-th. They hold only curvature and noise, which whitening would magnify.
    """
    whitening = Whitening.of(samples)
    if whitening.rank < samples.latent_dim:
        raise NotApplicable(
            f"the data vary in {whitening.rank} directions, fewer than the {samples.latent_dim} latents"
        )
    origin = whitening(samples.means[-1])
    scales = np.minimum(1, whitening.deviations / whitening.deviations[samples.latent_dim - 1])
    return lambda rows: (whitening(rows) - origin) * scales
