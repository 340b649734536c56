# The tables that `teabud study` knows. `rows` maps a title to a config; the first is the baseline.
papers:
  recipe: yolo_lmtb
  data: golden_bud
  rows: {YOLO11n: yolo11n, YOLO-LMTB: yolo_lmtb, TSF-Net: tsf_net}
baselines:
  recipe: yolo_lmtb
  data: golden_bud
  rows:
    YOLO11n: yolo11n
    YOLOv5n: yolov5n
    YOLOv6n: yolov6n
    YOLOv7-tiny: yolov7_tiny
    YOLOX-tiny: yolox_tiny
    YOLOv8n: yolov8n
    YOLOv10n: yolov10n
    YOLO11s: yolo11s
    YOLO11m: yolo11m
    YOLO12n: yolo12n
    PC-YOLO11n: pc_yolo11n
    YOLO-LMTB: yolo_lmtb
    TSF-Net: tsf_net
lmtb_table1:
  recipe: yolo_lmtb
  data: golden_bud
  rows:
    YOLO11n: yolo11n
    MERCA-Backbone: lmtb_merca
    MERCA-Neck: lmtb_merca_neck
    MERCA-All: lmtb_merca_all
lmtb_table3:
  recipe: yolo_lmtb
  data: golden_bud
  rows:
    YOLO11n: yolo11n
    YOLO-LMTB: yolo_lmtb
    YOLOv8n: yolov8n
    YOLOv8n-LMTB: yolov8n_lmtb
    YOLOv10n: yolov10n
    YOLOv10n-LMTB: yolov10n_lmtb
lmtb_table4:
  recipe: yolo_lmtb
  data: golden_bud
  rows: &switches
    baseline: yolo11n
    MERCA: lmtb_merca
    DHTST: lmtb_dhtst
    BiFPN: lmtb_bifpn
    MERCA+DHTST: lmtb_merca_dhtst
    MERCA+BiFPN: lmtb_merca_bifpn
    DHTST+BiFPN: lmtb_dhtst_bifpn
    MERCA+DHTST+BiFPN: yolo_lmtb
lmtb_table5:
  recipe: yolo_lmtb
  data: lmtb_public
  rows: *switches
tsf_table5:
  recipe: tsf_net
  data: wyteabud
  rows:
    baseline: yolo11n
    P2A-BiFPN: tsf_p2a
    CSA: tsf_csa
    A2C2f: tsf_a2c2f
    P2A-BiFPN+CSA: tsf_p2a_csa
    P2A-BiFPN+A2C2f: tsf_apb
    CSA+A2C2f: tsf_csa_a2c2f
    P2A-BiFPN+CSA+A2C2f: tsf_net
tsf_table6:
  recipe: tsf_net
  data: wyteabud
  rows: {P345: yolo11n, P2345: tsf_p2345, P34: tsf_p34, P234: tsf_p234}
tsf_table7:
  recipe: tsf_net
  data: wyteabud
  rows: {P234: tsf_p234, B_Concat-part: tsf_p2a, B_Concat-all: tsf_p2a_all}
tsf_table8:
  recipe: tsf_net
  data: wyteabud
  rows: {APB: tsf_apb, CSA-backbone: tsf_csa_backbone, CSA-neck: tsf_csa_neck, CSA-all: tsf_net}
tsf_table9:
  recipe: tsf_net
  data: wyteabud
  rows: {APB: tsf_apb, CBAM: tsf_cbam, CA: tsf_ca, CSA: tsf_net}
tsf_table10:
  recipe: tsf_net
  data: wyteabud
  rows: {YOLO11n: yolo11n, TSF-Net: tsf_net}
# Not in the paper, whose CSA rows also widen the class branch.
tsf_head:
  recipe: tsf_net
  data: wyteabud
  rows: {APB: tsf_apb, dense head: tsf_apb_dense, CSA: tsf_depthwise, CSA+dense head: tsf_net}
