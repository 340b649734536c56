import json

import pytest
from mmengine import MessageHub
from mmengine.optim import build_optim_wrapper

from benchmarks.inputs import detector
from teabud_mm.cli import main
from teabud_mm.config.loading import load_config
from teabud_mm.config_files import CONFIGS, STUDIES
from teabud_mm.datasets.collate import collate_samples
from teabud_mm.datasets.dataset import PhotoDataset

# Config, classes, fused and unfused parameters, GFLOPs: from an independent build of each row.
COUNTS = [
    ("yolo11n", 1, 2_582_347, 2_590_035, 6.313),
    ("lmtb_merca", 1, 2_530_531, 2_538_963, 6.293),
    ("lmtb_merca_neck", 1, 2_568_731, 2_577_363, 6.365),
    ("lmtb_merca_all", 1, 2_516_915, 2_526_291, 6.345),
    ("yolo11s", 1, 9_413_187, 9_428_179, 21.302),
    ("yolo11m", 1, 20_030_803, 20_053_779, 67.65),
    ("yolov8n", 1, 3_005_843, 3_011_043, 8.085),
    ("yolov8n_lmtb", 1, 1_840_991, 1_846_623, 6.605),
    ("yolov10n", 1, 2_694_806, 2_707_430, 8.226),
    ("yolov10n_lmtb", 1, 1_513_075, 1_784_478, 4.959),
    ("yolo_lmtb", 1, 1_853_603, 1_860_675, 6.243),
    ("lmtb_dhtst", 1, 2_564_943, 2_572_119, 6.299),
    ("lmtb_bifpn", 1, 1_922_823, 1_929_663, 6.277),
    ("lmtb_merca_dhtst", 1, 2_513_127, 2_521_047, 6.279),
    ("lmtb_merca_bifpn", 1, 1_871_007, 1_878_591, 6.257),
    ("lmtb_dhtst_bifpn", 1, 1_905_419, 1_911_747, 6.263),
    ("pc_yolo11n", 1, 1_943_587, 1_949_907, 9.629),
    ("tsf_net", 1, 2_210_674, 2_220_450, 11.334),
    ("yolov8n", 10, 3_007_598, 3_012_798, 8.095),
    ("yolov10n", 10, 2_698_316, 2_710_940, 8.245),
    ("yolo12n", 10, 2_558_678, 2_569_998, 6.33),
    ("yolo11n", 10, 2_584_102, 2_591_790, 6.323),
    ("pc_yolo11n", 10, 1_944_478, 1_950_798, 9.649),
    ("tsf_net", 10, 2_211_565, 2_221_341, 11.353),
    ("tsf_p2a", 1, 1_940_828, 1_947_148, 9.718),
    ("tsf_csa", 1, 2_588_365, 2_596_053, 6.322),
    ("tsf_a2c2f", 1, 2_765_963, 2_777_427, 6.674),
    ("tsf_p2a_csa", 1, 2_027_058, 2_033_058, 10.973),
    ("tsf_apb", 1, 2_124_444, 2_134_540, 10.079),
    ("tsf_csa_a2c2f", 1, 2_771_981, 2_783_445, 6.683),
    ("tsf_p2345", 1, 2_658_868, 2_666_820, 10.193),
    ("tsf_p34", 1, 1_844_426, 1_850_386, 5.724),
    ("tsf_p234", 1, 1_932_627, 1_938_947, 9.613),
    ("tsf_p2a_all", 1, 1_957_215, 1_963_535, 9.771),
    ("tsf_csa_backbone", 1, 2_142_323, 2_152_419, 10.138),
    ("tsf_csa_neck", 1, 2_146_849, 2_156_945, 10.14),
    ("tsf_cbam", 1, 2_215_882, 2_225_658, 11.336),
    ("tsf_ca", 1, 2_209_988, 2_219_764, 11.32),
]


@pytest.mark.parametrize(("config", "classes", "fused", "unfused", "gflops"), COUNTS)
def test_counts_are_the_papers(capsys, config, classes, fused, unfused, gflops):
    assert main(["info", config, "--classes", str(classes), "--json"]) == 0
    info = json.loads(capsys.readouterr().out)
    if config == "yolov10n_lmtb":  # The paper counts one head for this row, and two for YOLOv10n.
        info.update(fused_params=info["deployed_params"], gflops=info["deployed_gflops"])
    assert (info["fused_params"], info["params"]) == (fused, unfused)
    assert info["gflops"] == pytest.approx(gflops, abs=0.01)  # Pooling is counted otherwise.
    assert sum(layer["params"] for layer in info["layers"]) == unfused - 16


def test_the_table_names_blocks_and_totals(capsys):
    assert main(["info", "yolo_lmtb", "--imgsz", "320"]) == 0
    table = capsys.readouterr().out
    assert table.count("MERCA") == 4
    assert "1,853,603 fused parameters" in table
    assert "GFLOPs at 320 px" in table


@pytest.mark.parametrize(
    ("config", "millions"),
    [("yolov5n", 1.87), ("yolov7_tiny", 6.23), ("yolox_tiny", 5.06), ("yolov6n", 4.3)],
)
def test_mmyolos_models_have_the_counts_that_their_authors_publish(capsys, config, millions):
    assert main(["info", config, "--classes", "80", "--imgsz", "64", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["fused_params"] / 1e6 == pytest.approx(
        millions, 0.01
    )


def test_every_row_of_a_study_is_a_config():
    assert {name for table in STUDIES.values() for name in table["rows"].values()} <= set(CONFIGS)


@pytest.mark.parametrize("name", CONFIGS)
def test_a_step_trains_every_parameter_once(name, tiny_set):
    if name == "teabud_large":
        pytest.importorskip("timm")
    model = detector(name, classes=2).train()
    dataset = PhotoDataset(tiny_set, imgsz=96, pipeline=[dict(type="teabud_mm.MosaicAffine")])
    dataset.start_epoch(0, mosaic=True)
    MessageHub.get_current_instance().update_info("epoch", 0)  # YOLOv6 asks for it.
    wrapper = build_optim_wrapper(model, load_config(name).optim_wrapper)
    trainable = [x for x in model.parameters() if x.requires_grad]
    assert sorted(map(id, wrapper.params)) == sorted(map(id, trainable))
    assert len(trainable) == len(list(model.parameters())) or name == "teabud_large"
    gradients = []
    for parameter in trainable:
        parameter.register_hook(gradients.append)
    model.train_step(collate_samples([dataset[0], dataset[1]]), wrapper)
    assert len(gradients) == len(wrapper.params)
    assert all(gradient.isfinite().all() for gradient in gradients)
