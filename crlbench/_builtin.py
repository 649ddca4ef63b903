"""The built-in components and tasks, which come in through the same hooks as anyone's."""

from pathlib import Path

from crlbench._data import (
    designers,
    gaussian_scms,
    images,
    lighttunnel,
    mixers,
    neural_mixers,
    paper_scms,
    scms,
    screens,
    tunnel_sensors,
)
from crlbench._data.dynamics import autonomous, intervened
from crlbench._registry.hooks import hookimpl
from crlbench._scoring import metrics, references, strict_ceiling


@hookimpl
def crlbench_methods() -> dict[str, type]:
    return {
        "raw": references.Raw,
        "supervised": references.Supervised,
        "supervised-strict": strict_ceiling.SupervisedStrict,
    }


@hookimpl
def crlbench_scms() -> dict[str, type]:
    return {
        "linear": scms.Linear,
        "nonlinear": scms.RandomNonlinear,
        "sine": scms.Sine,
        "bimodal": gaussian_scms.Bimodal,
        "content-style": gaussian_scms.ContentStyle,
        "paper-example": paper_scms.Example,
        "paper-nonlinear-1": paper_scms.Nonlinear1,
        "paper-nonlinear-2": paper_scms.Nonlinear2,
    }


@hookimpl
def crlbench_designers() -> dict[str, type]:
    return {
        "leave-one-out": designers.LeaveOneOut,
        "single-node": designers.SingleNode,
        "all-nodes": designers.AllNodes,
        "separating": designers.Separating,
        "minimal": designers.Minimal,
        "random": designers.Random,
        "triangular": designers.Triangular,
        "screen": screens.Screen,
        "explicit": designers.Explicit,
    }


@hookimpl
def crlbench_dynamics() -> dict[str, type]:
    return {
        "linear": autonomous.Linear,
        "post-nonlinear": autonomous.PostNonlinear,
        "sines": autonomous.Sines,
        "tunnel-walk": intervened.TunnelWalk,
        "networks": intervened.Networks,
    }


@hookimpl
def crlbench_mixers() -> dict[str, type]:
    return {
        "diagonally-dominant": mixers.DiagonallyDominant,
        "gaussian": mixers.Gaussian,
        "orthogonal": mixers.Orthogonal,
        "ill-conditioned": mixers.IllConditioned,
        "matrix": mixers.Explicit,
        "polynomial": mixers.Polynomial,
        "mlp": mixers.Network,
        "orthonormal-mlp": neural_mixers.OrthonormalNetwork,
        "wide-mlp": neural_mixers.WideNetwork,
        "leaky-rotations": neural_mixers.LeakyRotations,
        "conditioned-mlp": neural_mixers.ConditionedNetwork,
        "leaky-tanh": neural_mixers.LeakyTanh,
        "conditioned-tanh": neural_mixers.ConditionedTanh,
        "flow": neural_mixers.Flow,
        "tunnel-sensors": tunnel_sensors.TunnelSensors,
        "poisson-mlp": neural_mixers.PoissonNetwork,
        "balls": images.Balls,
        "shapes": images.Shapes,
    }


@hookimpl
def crlbench_metrics() -> dict[str, type]:
    return {
        "mcc": metrics.MCC,
        "mcc_within": metrics.MCCWithin,
        "mcc_strict": metrics.MCCStrict,
        "mcc_strict_spearman": metrics.MCCStrictSpearman,
        "mcc_worst": metrics.MCCWorst,
        "amari": metrics.Amari,
        "mcc_spearman": metrics.MCCSpearman,
        "dci_disentanglement": metrics.DCIDisentanglement,
        "dci_completeness": metrics.DCICompleteness,
        "mig": metrics.MIG,
        "r2": metrics.R2,
        "block_r2": metrics.BlockR2,
        "block_leak": metrics.BlockLeak,
        "latent_count_error": metrics.LatentCountError,
        "shd": metrics.SHD,
        "shd_downstream": metrics.SHDDownstream,
        "shd_lagged": metrics.SHDLagged,
        "unseen_r2": metrics.UnseenR2,
        "target_f1": metrics.TargetF1,
    }


@hookimpl
def crlbench_datasets() -> dict[str, type]:
    return {"lighttunnel": lighttunnel.LightTunnel}


@hookimpl
def crlbench_tasks() -> dict[str, Path]:
    return {path.stem: path for path in (Path(__file__).parent / "_tasks" / "standard").glob("*/*.toml")}
