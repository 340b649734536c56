"""Forms of our blocks for export. Each computes the same function from the same weights.

The forms for ``rknn`` follow the RK3588's compiler. It takes 4-D tensors, pools of up to 7 cells
and products over channels. A convolution costs as much for 2 channels as for 32.
Shape letters are those of ``teabud_mm.models``.
"""

from teabud_mm.deploy.rewriters import attention, csp, fusion, gates, head, merca, stem, tssa
