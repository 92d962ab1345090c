"""The K-head: how many denoising steps a masked-diffusion language model should spend on each block."""

from ternedge.khead.collection import collect_table
from ternedge.khead.denoiser import Denoiser
from ternedge.khead.head import K_CHOICES, AdaptiveKHead
from ternedge.khead.losses import expected_reward_loss, reinforce_step_count_loss
from ternedge.khead.sweep import sweep_costs
from ternedge.khead.synthetic import synthetic_states, synthetic_table, train_synthetic
from ternedge.khead.table import BlockTable
from ternedge.khead.trainer import KHeadConfig, train_logged, train_online

__all__ = [
    "K_CHOICES",
    "AdaptiveKHead",
    "BlockTable",
    "Denoiser",
    "KHeadConfig",
    "collect_table",
    "expected_reward_loss",
    "reinforce_step_count_loss",
    "sweep_costs",
    "synthetic_states",
    "synthetic_table",
    "train_logged",
    "train_online",
    "train_synthetic",
]
