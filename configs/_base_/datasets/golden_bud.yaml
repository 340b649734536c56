# YOLO-LMTB's own set: 3,062 photos of 6000x4000, labelled with LabelImg.
folder: data/golden_bud
ratios: {train: 7, val: 1, test: 2}
