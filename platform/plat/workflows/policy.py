"""The thresholds that decide what is released, what has drifted and what is retrained."""

from pathlib import Path

from pydantic import Field

from plat.formats.toml import Table, load_toml
from plat.sensor.drift import DriftLimits

POLICY_FILE = "policy.toml"


class GatePolicy(Table):
    min_gain_db: float = 0.0  # over the released network, on average
    max_scene_loss_db: float = Field(default=1.0, ge=0)  # on its worst scene
    max_flux_bias: float = Field(default=0.05, ge=0)  # as a fraction of a star's flux
    flux_from_snr: float = Field(default=20.0, gt=0)  # every denoiser dims stars fainter than this
    # A candidate may miss these where the released network misses them about as much.
    max_harm_db: float = Field(default=0.25, ge=0)  # a scene left almost alone scatters about 0
    max_faint_flux_loss: float = Field(default=0.20, ge=0)
    max_extended_flux_bias: float = Field(default=0.10, ge=0)
    max_centroid_shift_px: float = Field(default=0.02, ge=0)
    max_width_change: float = Field(default=0.02, ge=0)
    max_depth_loss: float = Field(default=0.10, ge=0)
    held_out_darks: int = Field(default=2, ge=1)
    review: bool = False  # hold passing networks as candidates until someone promotes them


class RetrainPolicy(Table):
    max_network_age_days: float = Field(default=365.0, gt=0)


class Policy(Table):
    gate: GatePolicy = GatePolicy()
    retrain: RetrainPolicy = RetrainPolicy()
    drift: DriftLimits = DriftLimits()


def load_policy(workspace_folder: Path) -> Policy:
    path = workspace_folder / POLICY_FILE
    return load_toml(path, Policy) if path.exists() else Policy()
