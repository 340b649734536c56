"""Our baselines with the peer's weights give the peer's outputs, loss and gradients."""

import re

import numpy as np
import pytest
import torch
from ultralytics.cfg import get_cfg
from ultralytics.nn.tasks import DetectionModel

from benchmarks.inputs import detector
from teabud_mm.annotations import read_dataset
from teabud_mm.checkpoints.import_weights import their_name
from teabud_mm.images.decoding import decode

SIDE = 256


@pytest.mark.parametrize("name", ["yolov8n", "yolov10n"])
def test_other_baselines_give_the_peers_loss(name):
    torch.manual_seed(0)
    peer, ours = (
        DetectionModel(f"{name}.yaml", nc=2, verbose=False).train(),
        detector(name, 2).train(),
    )
    peer.args, weights = get_cfg(), peer.state_dict()
    # YOLOv8 lacks row 10. SCDown, CIB and the second head have other names than ours.
    renames = [(r"model\.(\d\d)", lambda row: f"model.{int(row[1]) - 1}")]
    if name == "yolov10n":
        renames = [
            (r"(model\.(?:5|7|20))\.(\d)", lambda x: f"{x[1]}.cv{int(x[2]) + 1}"),
            (r"model\.10\.m\.0", "model.10"),
            ("branch", "cv1"),
            ("large", "conv"),
            ("small", "conv1"),
        ]
    renames.append((r"(\.m\.0)\.(\d)", lambda x: f"{x[1]}.cv{int(x[2]) + 1}"))

    def theirs(key):
        renamed = their_name(key.replace("one_to_many.", ""))
        if name == "yolov10n" and "one_to_many" not in key:
            renamed = renamed.replace("model.23.", "model.23.one2one_")
        for pattern, replacement in renames:
            renamed = re.sub(pattern, replacement, renamed)
        return weights[renamed]

    ours.load_state_dict({key: theirs(key) for key in ours.state_dict()})
    images, labels = (
        torch.rand(2, 3, SIDE, SIDE),
        torch.tensor([[0, 1, 20, 30, 120, 150.0], [1, 0, 90, 60, 220, 200]]),
    )
    expected = peer(peer_batch(images, labels))[0]
    actual = sum(ours(images, dict(bboxes_labels=labels, img_metas=[{}] * 2), mode="loss").values())
    torch.testing.assert_close(actual, expected, atol=0, rtol=1e-4)
    actual.backward()
    expected.backward()
    stems = ours.backbone.stem.conv.weight.grad, peer.model[0].conv.weight.grad
    assert (stems[0] - stems[1]).norm() < 1e-3 * stems[1].norm()


def real_batch(data):
    photos = [image for image in read_dataset(data).splits["val"] if len(image.objects.xyxy)][::9][
        :4
    ]
    pixels = np.stack([decode(photo.path, SIDE)[..., ::-1] for photo in photos])
    labels = [
        [index, class_id, *box * SIDE / photo.size_wh[0]]
        for index, photo in enumerate(photos)
        for class_id, box in zip(photo.objects.class_id, photo.objects.xyxy, strict=True)
    ]
    return torch.tensor(pixels).permute(0, 3, 1, 2) / 255, torch.tensor(labels).float()


def peer_batch(images, labels):
    xywh = torch.cat([(labels[:, 2:4] + labels[:, 4:]) / 2, labels[:, 4:] - labels[:, 2:4]], 1)
    return dict(img=images, batch_idx=labels[:, 0], cls=labels[:, 1], bboxes=xywh / SIDE)


@pytest.mark.parametrize(
    ("data", "classes", "peer_steps"),
    [("pear640/by_photo.yaml", 1, 0), ("tea_shoot_800/by_frame.yaml", 4, 12)],
)
def test_outputs_loss_and_gradients(real_data, data, classes, peer_steps):
    images, labels = real_batch(real_data / data)
    batch = peer_batch(images.contiguous(), labels)
    torch.manual_seed(0)
    peer = DetectionModel("yolo11n.yaml", nc=classes, verbose=False).train()
    peer.args = get_cfg()
    # After a few steps the boxes fit well enough for the assignment to matter.
    optimizer = torch.optim.Adam(peer.parameters(), 0.003)
    for _ in range(peer_steps):
        peer(batch)[0].backward()
        optimizer.step()
        optimizer.zero_grad()
    ours = detector("yolo11n", classes).train()
    weights = peer.state_dict()
    ours.load_state_dict({name: weights[their_name(name)] for name in ours.state_dict()})

    peer_loss, peer_parts = peer(batch)
    peer_loss.backward()
    losses = ours(batch["img"], dict(bboxes_labels=labels, img_metas=[{}] * 4), mode="loss")
    sum(losses.values()).backward()
    parts = torch.stack([losses[name] for name in ("loss_bbox", "loss_cls", "loss_dfl")]) / 4
    torch.testing.assert_close(parts, peer_parts, rtol=1e-4, atol=0)

    theirs = dict(peer.named_parameters())
    pairs = [(p.grad, theirs[their_name(name)].grad) for name, p in ours.named_parameters()]
    assert len(pairs) == sum(p.requires_grad for p in peer.parameters())
    gradient, peer_gradient = (
        torch.cat([g.flatten() for g in x]) for x in zip(*pairs, strict=True)
    )
    assert (gradient - peer_gradient).norm() < 1e-4 * peer_gradient.norm()
    assert (gradient - peer_gradient).abs().max() < 1e-4 * peer_gradient.abs().max()

    # In training mode the features are of order 1. With fresh running statistics they would
    # fade to nothing, and any two networks would agree.
    with torch.no_grad():
        class_maps, distances, box_logits = ours(batch["img"])
        for level, expected in enumerate(peer(batch["img"])):
            logits = box_logits[level].flatten(2).mT.reshape(expected[:, :64].shape)
            ours_raw = torch.cat([logits, class_maps[level]], 1)
            torch.testing.assert_close(ours_raw, expected, rtol=1e-4, atol=1e-4)
            decoded = peer.model[-1].dfl(expected[:, :64].flatten(2))
            torch.testing.assert_close(distances[level].flatten(2), decoded, rtol=1e-4, atol=1e-4)


def test_initial_weights_follow_the_same_laws():
    peer = DetectionModel("yolo11n.yaml", nc=3, verbose=False).state_dict()
    for name, tensor in detector("yolo11n", 3).named_parameters():
        expected = peer[their_name(name)]
        if tensor.ndim == 1:
            torch.testing.assert_close(tensor, expected)
        elif tensor.numel() > 400:
            assert tensor.std().item() == pytest.approx(expected.std().item(), rel=0.12), name
