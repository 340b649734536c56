"""CA and CBAM against their equations."""

import torch
from torch.nn.functional import hardswish

from teabud_mm.models.layers import CA, CBAM


@torch.no_grad()
def test_ca_weighs_each_cell_by_the_means_of_its_row_and_column():
    torch.manual_seed(0)
    gate, x = CA(16).eval(), torch.randn(1, 16, 3, 5)

    def weight(values, last):
        hidden = hardswish(gate.squeeze[1](gate.squeeze[0](values.mean(1).view(1, 16, 1, 1))))
        return last(hidden).sigmoid().flatten()

    for row in range(3):
        for column in range(5):
            weights = weight(x[0, :, row], gate.row_gate) * weight(
                x[0, ..., column], gate.column_gate
            )
            torch.testing.assert_close(gate(x)[0, :, row, column], x[0, :, row, column] * weights)


@torch.no_grad()
def test_cbam_is_the_peers():
    from ultralytics.nn.modules import CBAM as Peer

    torch.manual_seed(0)
    ours, peer, x = CBAM(16), Peer(16), torch.randn(2, 16, 9, 11)
    ours.load_state_dict(dict(zip(ours.state_dict(), peer.state_dict().values(), strict=True)))
    torch.testing.assert_close(ours(x), peer(x))
