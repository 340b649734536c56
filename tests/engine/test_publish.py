import pytest
import torch

from teabud_mm.checkpoints.format import read_checkpoint, write_checkpoint
from teabud_mm.cli import main
from teabud_mm.inference import open_checkpoint


def test_a_published_checkpoint_is_the_same_model_without_the_authors_paths(tiny_run, tmp_path):
    source, target = (
        read_checkpoint(tiny_run / "last.pth").to_dict(),
        tmp_path / "new" / "shared.pth",
    )
    source["meta"]["settings"]["data"] = "/home/secret/photos"
    source["meta"]["model"]["backbone"]["init_cfg"] = dict(checkpoint="/home/secret/start.pth")
    write_checkpoint(source, tmp_path / "own.pth")
    assert main(["publish", str(tmp_path / "own.pth"), str(target), "--classes", "嫩芽"]) == 0

    assert b"secret" in (tmp_path / "own.pth").read_bytes()
    assert b"secret" not in target.read_bytes()
    assert target.stat().st_size < 0.55 * (tiny_run / "best.pth").stat().st_size
    network = open_checkpoint(target)
    assert network.spec.classes == ("嫩芽",)
    torch.testing.assert_close(
        dict(network.detector.state_dict()), source["state_dict"], rtol=2**-11, atol=2**-24
    )


@pytest.mark.parametrize(
    ("target", "options", "cause"),
    [
        ("own.pth", [], "exists"),
        ("new.pth", ["--classes", "bud", "leaf"], "one distinct name for each"),
        ("new.pth", [], "backbone.stem.bn.running_var"),
    ],
)
def test_a_refusal_writes_nothing(tiny_run, tmp_path, capsys, target, options, cause):
    source = read_checkpoint(tiny_run / "best.pth").to_dict()
    source["state_dict"]["backbone.stem.bn.running_var"][0] = 70_000
    write_checkpoint(source, tmp_path / "own.pth")
    before = (tmp_path / "own.pth").read_bytes()
    assert main(["publish", str(tmp_path / "own.pth"), str(tmp_path / target), *options]) == 2
    assert cause in capsys.readouterr().err
    assert {file.name: file.read_bytes() for file in tmp_path.iterdir()} == {"own.pth": before}
