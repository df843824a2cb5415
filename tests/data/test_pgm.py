import numpy as np
import pytest

from pgm import pgm_panels, write_pgm
from raven_data.cache.prepare import prepare
from raven_data.families.layouts import PGM_REGIMES
from raven_data.families.sources import folder_sources
from raven_data.problem import DataError
from raven_data.records import rule_labels


@pytest.mark.parametrize(("along", "axis"), [("rows", 1), ("columns", 0)])
def test_a_rule_still_runs_along_its_axis_after_reading(tmp_path, along, axis):
    dataset = prepare(folder_sources(write_pgm(tmp_path, along=along), ()), 80)
    assert dataset.name.startswith("PGM@")
    (part,) = dataset.split("train")
    assert part.labels == ("rules",)
    for record in part.open():
        assert rule_labels(record) == ["shape:size:progression"]
        matrix = record["panels"][[*range(8), 8 + record["target"]]]
        sides = np.sqrt((matrix == 0).sum((1, 2))).reshape(3, 3)
        assert (np.diff(sides, axis=axis) == 5).all()
        assert np.array_equal(record["panels"], pgm_panels(record["number"], along)[0][:, ::2, ::2])


def test_each_regime_is_found_and_none_is_mixed_with_another(tmp_path):
    for regime in PGM_REGIMES:
        write_pgm(tmp_path / "apart" / regime, regime, counts=(1, 1, 1))
        write_pgm(tmp_path / "together", regime, counts=(1, 1, 1))
    assert len(PGM_REGIMES) == 8
    for regime in PGM_REGIMES:
        places = [(f"apart/{regime}", ()), ("apart", (regime,)), ("together", (regime,))]
        datasets = [prepare(folder_sources(tmp_path / at, layouts), 16) for at, layouts in places]
        assert {(each.name, each.layouts) for each in datasets} == {(datasets[0].name, (regime,))}
    with pytest.raises(DataError, match="several datasets"):
        folder_sources(tmp_path / "apart", ())
    with pytest.raises(DataError, match="choose one with --layout"):
        folder_sources(tmp_path / "together", ())


def test_a_repacked_copy_without_labels_gives_the_same_panels(tmp_path):
    panels, target = pgm_panels(1)
    np.savez(tmp_path / "PGM_neutral_test_1.npz", image=panels.astype(np.uint8), target=target)
    (part,) = prepare(folder_sources(tmp_path, ()), 160).parts
    assert part.labels == ()
    assert np.array_equal(part.open()[0]["panels"], panels)
