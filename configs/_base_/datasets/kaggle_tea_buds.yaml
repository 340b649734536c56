# TSF-Net's public set: https://www.kaggle.com/datasets/meiling12/tea-budsyolo
folder: data/kaggle_tea_buds
ratios: {train: 8, val: 1, test: 1}
