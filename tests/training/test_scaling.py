import pytest
import torch

from ternedge.training.scaling import ColumnScaling, Standardizer, TargetUnits

NORMAL = torch.randn(2000, 1, generator=torch.Generator().manual_seed(0))
RARE = (torch.arange(2000) % 50 == 0)[:, None]
DISGUISES = {
    "none": NORMAL,
    "tiny": NORMAL * 1e-20,
    "huge and offset": NORMAL * 1e20 + 1e22,
    "skewed": (3 * NORMAL).exp(),
    "skewed the other way": -(-3 * NORMAL).exp(),
    "heavy tails": (2 * NORMAL).sinh(),
    "outliers": torch.where(RARE, 1e6 * NORMAL, NORMAL),
    "sentinels": torch.where(RARE, -999, NORMAL),
}


@pytest.mark.parametrize("name", DISGUISES)
def test_a_disguised_normal_column_comes_back(name):
    x = DISGUISES[name]
    scaled = ColumnScaling(x)(x).detach()
    assert torch.corrcoef(torch.stack([scaled[~RARE], NORMAL[~RARE]]))[0, 1] > 0.95
    assert 0.8 < scaled[~RARE].std() < 1.2


@pytest.mark.parametrize("rows", [1, 2, 3, 500])
def test_any_finite_input_gives_a_bounded_rising_output(rows):
    x = torch.cat([NORMAL, NORMAL * 1e37, (NORMAL > 2).float(), NORMAL.relu(), torch.full_like(NORMAL, 7)], 1)
    probes = torch.tensor([-3e38, -5, 0, 0.5, 1, 7, 3e38])[:, None].expand(-1, 5)
    scaled = ColumnScaling(x[:rows])(probes).detach()
    assert scaled.abs().max() <= 4 and (scaled.diff(dim=0) >= 0).all()
    assert not scaled[:, -1].any()


def test_no_constant_is_a_rows_value_even_where_one_row_is_every_columns_median():
    x = (NORMAL[:101] * torch.tensor([1.0, 2, 3])).exp()
    scaling = ColumnScaling(x)
    assert not torch.isin(torch.cat([scaling.center[None], scaling.center + scaling.reach]), x).any()


def test_channels_are_standardised_and_target_units_undo_it():
    x = NORMAL.reshape(100, 2, 10) * torch.tensor([[1e-3], [1e4]]) + torch.tensor([[0], [5e4]])
    standard = Standardizer(x)(x)
    deviation, mean = torch.std_mean(standard, (0, 2), correction=0)
    torch.testing.assert_close(torch.cat([deviation, mean]), torch.tensor([1.0, 1, 0, 0]))
    torch.testing.assert_close(TargetUnits(x)(standard), x)
