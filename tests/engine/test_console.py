import csv

from teabud_mm.engine import jobs
from teabud_mm.engine.hooks import checkpoint
from tests.helpers import run


def test_an_epoch_takes_one_short_line_and_the_log_keeps_the_rest(
    small_config, tiny_set, tmp_path, capsys
):
    options = ["--epochs", 3, "--cfg-options", "train_cfg.val_interval=1"]
    assert run("train", small_config, "--data", tiny_set, "--work-dir", tmp_path, *options) == 0
    shown = capsys.readouterr().out
    epochs = [line for line in shown.splitlines() if line.endswith(" left")]
    assert [line.split()[0] for line in epochs] == ["1/3", "2/3", "3/3"]
    assert all("cls" in line and "mAP50" in line and len(line) <= 80 for line in epochs)
    assert "Epoch(train)" not in shown
    assert "Exp name" not in shown
    assert "Epoch(train)" in next(tmp_path.glob("*/*.log")).read_text()


def test_a_history_that_excel_has_open_does_not_end_the_run(
    small_config, tiny_set, tmp_path, monkeypatch
):
    write, attempts = checkpoint.write_atomically, []

    def locked_at_first(path, content):
        attempts.append(path)
        if len(attempts) < 3:
            raise PermissionError(13, "Permission denied")
        write(path, content)

    monkeypatch.setattr(checkpoint, "write_atomically", locked_at_first)
    jobs.train(str(small_config), tmp_path, data=str(tiny_set), epochs=3)
    history = csv.DictReader((tmp_path / "history.csv").read_text().splitlines())
    assert [row["epoch"] for row in history] == ["1", "2", "3"]
