# YOLO-LMTB's public set of 5,000 images, the paper's reference 26.
folder: data/lmtb_public
ratios: {train: 7, val: 2, test: 1}
